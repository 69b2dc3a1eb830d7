"""Where the programs under test are, and how long to wait for them."""
import os
import pathlib

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("FAULTD_BUILD", "build")
FAULTD = BUILD / "bin/faultd"
FAULTCTL = BUILD / "bin/faultctl"
WORKLOADS = BUILD / "tests/bin"

IN_VM = "FAULTD_TEST_VM" in os.environ
ON_ARM64 = os.uname().machine == "aarch64"
# Only a hang may reach this, so it is some 30 times the longest step on a quiet machine.
TIMEOUT = 1200 if IN_VM else 300


def program(name):
    """The workload of that name if there is one, else the name as it is."""
    return WORKLOADS / name if (WORKLOADS / name).is_file() else name


def words(command):
    """A command line from any mix of text, bytes, paths and numbers."""
    return [word if isinstance(word, bytes) else str(word) for word in command]
