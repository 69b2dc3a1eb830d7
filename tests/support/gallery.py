"""Snapshots of real runs, made once for all the tests of views and exports."""
import atexit
import functools
import pathlib
import shutil
import sys
import tempfile

from support.faultctl import Faultctl
from support.paths import program

# At most 15 bytes, so that it is the process's name too.
MARKUP_NAME = "<img src=x>;&'"


def new_folder():
    folder = pathlib.Path(tempfile.mkdtemp(prefix="faultd-gallery-"))
    atexit.register(shutil.rmtree, folder)
    return folder


@functools.cache
def churn_snapshot():
    """A run that has a finding: glibc maps and unmaps each of these buffers."""
    folder = new_folder()
    no_huge_pages = "import ctypes; ctypes.CDLL(None).prctl(41, 1, 0, 0, 0)"
    script = f"{no_huge_pages}\nfor _ in range(6): bytearray(40 << 20)"
    return Faultctl(folder / "absent.sock").profile(folder, sys.executable, "-c", script)


@functools.cache
def gallery_snapshot(large=300, name="gallery", capture="stacks"):
    folder = new_folder()
    copy = shutil.copy(program("gallery"), folder / name)
    snapshot = Faultctl(folder / "absent.sock").profile(folder, copy, large, options=["--capture", capture])
    # A snapshot stands alone.
    copy.unlink()
    return snapshot
