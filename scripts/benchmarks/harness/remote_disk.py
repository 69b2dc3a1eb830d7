"""A real ext4 on a disk whose every read takes a set time, as one across a network does."""
import contextlib
import ctypes
import pathlib
import subprocess
import tempfile
from collections.abc import Iterator
from typing import Any

from support.paths import words
from support.waiting import wait_until

CLONE_NEWNS = 0x20000
SIZE = "1G"


def output_of(*command: Any) -> str:
    return subprocess.run(words(command), check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def enter_private_mounts() -> None:
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS) != 0:
        raise OSError(ctypes.get_errno(), "cannot make a mount namespace")
    output_of("mount", "--make-rprivate", "/")


@contextlib.contextmanager
def remote_disk(latency_ms: int) -> Iterator[pathlib.Path]:
    """Gives the folder where it is mounted. Reads overlap, and readahead has the kernel's default size."""
    enter_private_mounts()
    with contextlib.ExitStack() as cleanup:
        folder = pathlib.Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        image, mounted, ready = folder / "image", folder / "mounted", folder / "ready"
        image.touch()
        mounted.mkdir()
        server = cleanup.enter_context(subprocess.Popen(words([
            "nbdfuse", "--pidfile", ready, image, "--socket-activation",
            "nbdkit", "--filter=delay", "memory", SIZE, f"rdelay={latency_ms}ms"])))
        cleanup.callback(server.terminate)
        wait_until(ready.exists, "nbdfuse to start")
        cleanup.callback(server.wait)
        cleanup.callback(output_of, "umount", "--lazy", image)
        device = output_of("losetup", "--find", "--show", "--direct-io=on", image)
        cleanup.callback(output_of, "losetup", "--detach", device)
        output_of("mkfs.ext4", "-q", "-E", "nodiscard,lazy_itable_init=0", device)
        output_of("mount", device, mounted)
        cleanup.callback(output_of, "umount", mounted)
        yield mounted
