"""Snapshots of the gallery workload, made once for all the tests of views and exports."""
import atexit
import functools
import pathlib
import shutil
import tempfile

from support.faultctl import Faultctl
from support.paths import program

# At most 15 bytes, so that it is the process's name too.
MARKUP_NAME = "<img src=x>;&'"


@functools.cache
def gallery_snapshot(large=300, name="gallery", capture="stacks"):
    folder = pathlib.Path(tempfile.mkdtemp(prefix="faultd-gallery-"))
    atexit.register(shutil.rmtree, folder)
    copy = shutil.copy(program("gallery"), folder / name)
    snapshot = Faultctl(folder / "absent.sock").profile(folder, copy, large, options=["--capture", capture])
    # A snapshot stands alone.
    copy.unlink()
    return snapshot
