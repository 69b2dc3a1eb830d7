"""The Debian package from the build, and the units that it installs."""
import pathlib
import subprocess

from support import paths
from support.faultctl import Faultctl

SOCKET = "/run/faultd/faultd.sock"


def run(*command, check=True, **options):
    """Its standard output."""
    return subprocess.run(paths.words(command), check=check, text=True, stdout=subprocess.PIPE,
                          timeout=paths.TIMEOUT, **options).stdout


def deb():
    return max(paths.BUILD.glob("faultd_*.deb"), key=lambda path: path.stat().st_mtime)


def dpkg(*arguments):
    """With a database of its own: reading the host's takes a minute under emulation."""
    assert paths.IN_VM
    database = pathlib.Path("/run/test-dpkg")
    database.mkdir(exist_ok=True)
    run("dpkg", f"--admindir={database}", "--force-depends", *arguments)


def systemctl(*arguments, **options):
    assert paths.IN_VM
    return run("systemctl", *arguments, **options)


def unit_property(name, unit="faultd.service"):
    return systemctl("show", "--value", "--property", name, unit).strip()


def installed_faultctl(user=()):
    return Faultctl(SOCKET, command=[*user, "/usr/bin/faultctl"])
