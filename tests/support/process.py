"""Facts about a process from /proc, and running a program as another user."""
import pathlib
import shutil

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def stat_fields(pid):
    """The fields of /proc/PID/stat after the name: the state is the first."""
    return pathlib.Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].decode().split()


def children(pid):
    lists = pathlib.Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for listing in lists for child in listing.read_text().split()]


def as_nobody(program, folder):
    """A command that runs a copy of the program without privileges; the build folder may be closed to others."""
    return [*NOBODY, shutil.copy(program, folder)]
