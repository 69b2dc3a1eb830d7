"""The perf events that another process holds."""
import contextlib
import ctypes
import fcntl
import os
import pathlib

PIDFD_GETFD = 438
PERF_EVENT_IOC_ID = 0x80082407


def perf_event_ids(pid):
    """The kernel's numbers for them. Unlike a descriptor's, such a number is never used again."""
    found = set()
    process = os.pidfd_open(pid)
    for entry in pathlib.Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError, ValueError):  # It was closed meanwhile.
            if os.readlink(entry) == "anon_inode:[perf_event]":
                with open(ctypes.CDLL(None).syscall(PIDFD_GETFD, process, int(entry.name), 0), "rb") as event:
                    found.add(fcntl.ioctl(event, PERF_EVENT_IOC_ID, bytes(8)))
    os.close(process)
    return found
