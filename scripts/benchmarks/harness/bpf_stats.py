"""The kernel's own account of a process's BPF programs and maps."""
import contextlib
import ctypes
import os
import pathlib
import platform
from collections.abc import Iterator

BPF_CALL = {"x86_64": 321, "aarch64": 280}[platform.machine()]
BPF_ENABLE_STATS = 32


@contextlib.contextmanager
def timing_programs() -> Iterator[None]:
    """While it is on, each run of a program costs two more readings of the clock."""
    attributes = ctypes.create_string_buffer(4)
    fd = ctypes.CDLL(None, use_errno=True).syscall(BPF_CALL, BPF_ENABLE_STATS, attributes, len(attributes))
    if fd < 0:
        raise OSError(ctypes.get_errno(), "cannot turn on BPF statistics")
    try:
        yield
    finally:
        os.close(fd)


def total(pid: int, kind: str, field: str) -> int:
    """Sums a field of fdinfo over the descriptors of one kind: "prog" or "map"."""
    found = 0
    for path in pathlib.Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            info = dict(line.split(":", 1) for line in path.read_text().splitlines() if ":" in line)
            found += int(info[field]) if f"{kind}_type" in info else 0
    return found
