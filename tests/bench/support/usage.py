"""What a process uses, and how a figure stands to its target."""

import sys
import time

import psutil

MOST_GROWTH = 10


def cpu_seconds(process):
    """Of all its threads, and none of its children."""
    if sys.platform == "linux":  # psutil counts in hundredths of a second there; this is clock_getcpuclockid's clock
        return time.clock_gettime(~process.pid << 3 | 2)
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def rss_megabytes(process):
    return psutil.Process(process.pid).memory_info().rss / 1e6


def verdict(is_met):
    return "" if is_met else "  MISSED"


def print_growth(growth):
    """From the CPU at ten times the usual size, as a multiple of that at the usual size, by name."""
    steepest = max(growth, key=growth.get)
    too_steep = [name for name in growth if growth[name] > MOST_GROWTH]
    print(f"Steepest growth of CPU for ten times the input: {growth[steepest]:.1f}x, by {steepest}.")
    print(f"Growing over {MOST_GROWTH}x: {', '.join(too_steep) or 'none'}.{verdict(not too_steep)}")
