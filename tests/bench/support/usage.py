"""What a process uses, and how a figure stands to its target."""

import psutil


def cpu_seconds(process):
    """Of all its threads, and none of its children."""
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def rss_megabytes(process):
    return psutil.Process(process.pid).memory_info().rss / 1e6


def verdict(is_met):
    return "" if is_met else "  MISSED"
