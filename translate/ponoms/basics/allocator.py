"""Tuning the C library's allocator for tensors, which are large and short-lived."""

import ctypes
import gc
import platform

# glibc's numbers for `mallopt`, and our values in bytes.
TRIM_THRESHOLD, TOP_PAD, MMAP_THRESHOLD, ARENA_MAX = -1, -2, -3, -8
SETTINGS = {TRIM_THRESHOLD: 2**28, TOP_PAD: 2**26, MMAP_THRESHOLD: 2**25}


def reuse_freed_memory() -> None:
    """Otherwise glibc hands a layer's maps back to the system, and the next layer's pages are
    faulted in one by one. Dask tells it to do so always, which halves a worker's speed."""
    if platform.libc_ver()[0] == "glibc":
        for parameter, size in SETTINGS.items():
            ctypes.CDLL(None).mallopt(parameter, size)


def share_one_arena() -> None:
    """For a server, before its threads start. Each would keep freed memory that no other uses."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(ARENA_MAX, 1)


def return_freed_memory() -> None:
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
