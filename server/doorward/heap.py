"""Keeps glibc's allocator from holding memory that the daemon has freed. With another C library this does nothing."""

import ctypes
import platform

_M_ARENA_MAX = -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_one_arena() -> None:
    """Otherwise each thread gets its own, which stays as large as that thread's largest job. Call it before any starts.

    Python's threads take turns anyway, so they seldom wait for the one arena.
    """
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def release_free_pages() -> None:
    """By itself, glibc gives back only those at the very end of the heap."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
