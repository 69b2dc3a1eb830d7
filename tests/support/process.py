"""Facts about a process from /proc, and running a program as another user."""
import contextlib
import os
import pathlib
import shutil
import signal

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def stat_fields(pid):
    """The fields of /proc/PID/stat after the name: the state is the first."""
    return pathlib.Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].decode().split()


def unless_gone(read, path):
    """Nothing if the process has ended: the daemon's children for saves and answers come and go at any time."""
    try:
        return read(pathlib.Path(path))
    except (FileNotFoundError, ProcessLookupError):
        return ""


def children(pid):
    lists = (f"/proc/{pid}/task/{thread}/children" for thread in unless_gone(os.listdir, f"/proc/{pid}/task"))
    return [int(child) for listing in lists for child in unless_gone(pathlib.Path.read_text, listing).split()]


def descendants(pid):
    return [member for child in children(pid) for member in (child, *descendants(child))]


def is_named(pid, name):
    return unless_gone(pathlib.Path.read_text, f"/proc/{pid}/comm") == f"{name}\n"


def as_nobody(program, folder):
    """A command that runs a copy of the program without privileges; the build folder may be closed to others."""
    return [*NOBODY, shutil.copy(program, folder)]


def status_fields(pid):
    """/proc/PID/status; `pid` may be a thread's."""
    lines = pathlib.Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def capabilities(pid, which="CapPrm"):
    """The names of those that faultd uses, and the numbers of any others."""
    names = {2: "dac_read_search", 5: "kill", 6: "setgid", 7: "setuid", 19: "sys_ptrace", 21: "sys_admin",
             34: "syslog", 38: "perfmon", 39: "bpf", 40: "checkpoint_restore"}
    mask = int(status_fields(pid)[which], 16)
    return {names.get(bit, bit) for bit in range(64) if mask >> bit & 1}


def named_children(pid, name):
    return [child for child in children(pid) if is_named(child, name)]


@contextlib.contextmanager
def paused(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)
