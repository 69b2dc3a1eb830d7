"""Makes files of the test's own cold, and sees what of them is cached."""
import ctypes
import mmap
import os
import pathlib

import pytest

from support.waiting import wait_until

MIB = 1 << 20
# A host that reclaims memory by itself, as with DAMON, can take a page between two steps of a test.
UPSET_BY_RECLAIM = pytest.mark.flaky(reruns=2)
LIBC = ctypes.CDLL(None, use_errno=True)


def cached_bytes(path):
    size = os.path.getsize(path)
    if not size:
        return 0
    with open(path, "rb") as file, mmap.mmap(file.fileno(), size, access=mmap.ACCESS_COPY) as memory:
        pages = ctypes.create_string_buffer(-(-size // mmap.PAGESIZE))
        start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        assert LIBC.mincore(ctypes.c_void_p(start), ctypes.c_size_t(size), pages) == 0
        return (len(pages.raw) - pages.raw.count(0)) * mmap.PAGESIZE


def evict(*paths):
    """Pages that are still being read cannot go, so it tries until all have."""
    def is_cold(path):
        with open(path, "rb") as file:
            os.fdatasync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return not cached_bytes(path)

    for path in paths:
        wait_until(lambda: is_cold(path), f"{path} to leave the page cache")


def cold_file(path, size):
    with open(path, "wb") as file:
        for _ in range(size // MIB):
            file.write(b"x" * MIB)
    evict(path)
    return pathlib.Path(path)
