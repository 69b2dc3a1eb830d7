"""The kernel's own account of a process's BPF programs and maps, and the least that a hook can cost."""
import contextlib
import ctypes
import os
import pathlib
import platform
import struct
from collections.abc import Iterator

BPF_CALL = {"x86_64": 321, "aarch64": 280}[platform.machine()]
BPF_PROG_LOAD, BPF_RAW_TRACEPOINT_OPEN, BPF_ENABLE_STATS = 5, 17, 32
BPF_PROG_TYPE_RAW_TRACEPOINT = 17
RETURN_ZERO = bytes.fromhex("b700000000000000 9500000000000000")


@contextlib.contextmanager
def bpf_descriptor(command: int, attributes: bytes, purpose: str) -> Iterator[int]:
    fd = ctypes.CDLL(None, use_errno=True).syscall(BPF_CALL, command, attributes, len(attributes))
    if fd < 0:
        raise OSError(ctypes.get_errno(), f"cannot {purpose}")
    try:
        yield fd
    finally:
        os.close(fd)


def timing_programs() -> contextlib.AbstractContextManager[int]:
    """While it is on, each run of a program costs two more readings of the clock."""
    return bpf_descriptor(BPF_ENABLE_STATS, bytes(4), "turn on BPF statistics")


@contextlib.contextmanager
def empty_hook(tracepoint: str) -> Iterator[None]:
    """A program that returns at once."""
    code, licence, name = map(ctypes.create_string_buffer, [RETURN_ZERO, b"GPL", tracepoint.encode()])
    program = struct.pack("IIQQ", BPF_PROG_TYPE_RAW_TRACEPOINT, 2, ctypes.addressof(code), ctypes.addressof(licence))
    with (bpf_descriptor(BPF_PROG_LOAD, program, "load an empty program") as fd,
          bpf_descriptor(BPF_RAW_TRACEPOINT_OPEN, struct.pack("QI", ctypes.addressof(name), fd), "attach it")):
        yield


def total(pid: int, kind: str, field: str) -> int:
    """Sums a field of fdinfo over the descriptors of one kind: "prog" or "map"."""
    found = 0
    for path in pathlib.Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            info = dict(line.split(":", 1) for line in path.read_text().splitlines() if ":" in line)
            found += int(info[field]) if f"{kind}_type" in info else 0
    return found
