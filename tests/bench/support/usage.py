"""What a process uses, and how a figure stands to its target."""

import sys
import time

import psutil


def cpu_seconds(process):
    """Of all its threads, and none of its children."""
    if sys.platform == "linux":  # psutil counts in hundredths of a second there; this is clock_getcpuclockid's clock
        return time.clock_gettime(~process.pid << 3 | 2)
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def rss_megabytes(process):
    return psutil.Process(process.pid).memory_info().rss / 1e6


def verdict(is_met):
    return "" if is_met else "  MISSED"
