"""A cgroup of the test's own."""
import pathlib
import subprocess
import tempfile

from support.paths import TIMEOUT, program, words
from support.waiting import wait_until


def cgroup2_mount():
    mounts = (line.split() for line in pathlib.Path("/proc/self/mounts").read_text().splitlines())
    return next(pathlib.Path(mount[1]) for mount in mounts if mount[2] == "cgroup2")


def own_cgroup():
    lines = pathlib.Path("/proc/self/cgroup").read_text().splitlines()
    return cgroup2_mount() / next(line.removeprefix("0::/") for line in lines if line.startswith("0::"))


def memory_v1_mount():
    """None where the memory controller is not on cgroup v1."""
    mounts = (line.split() for line in pathlib.Path("/proc/self/mounts").read_text().splitlines())
    return next((pathlib.Path(mount[1]) for mount in mounts
                 if mount[2] == "cgroup" and "memory" in mount[3].split(",")), None)


def own_memory_cgroup():
    lines = (line.split(":", 2) for line in pathlib.Path("/proc/self/cgroup").read_text().splitlines())
    return memory_v1_mount() / next(path[1:] for _, names, path in lines if "memory" in names.split(","))


class Cgroup:
    """In cgroup v2. `path` is its folder, `name` is what /proc/PID/cgroup says, and `prefix` runs a command in it."""
    mount, parent = staticmethod(cgroup2_mount), staticmethod(own_cgroup)

    def __init__(self, path=None):
        self.path = path or pathlib.Path(tempfile.mkdtemp(prefix="faultd-test-", dir=self.parent()))
        self.path.chmod(0o755)
        self.name = f"/{self.path.relative_to(self.mount())}"
        self.prefix = ["/bin/sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', self.path]

    def __enter__(self):
        return self

    def empty(self):
        (self.path / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in (self.path / "cgroup.events").read_text(), "the cgroup to empty")

    def __exit__(self, *_):
        self.empty()
        for procs in sorted(self.path.rglob("cgroup.procs"), key=lambda path: -len(path.parts)):
            procs.parent.rmdir()

    def child(self, name):
        (self.path / name).mkdir()
        return type(self)(self.path / name)

    def run(self, name, *arguments, **options):
        """Runs a workload or any other program inside, to its end, and returns its output."""
        return subprocess.run(words([*self.prefix, program(name), *arguments]), check=True, timeout=TIMEOUT,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, **options).stdout


class MemoryCgroup(Cgroup):
    """In the memory hierarchy of cgroup v1, which cannot kill: the test ends its own processes first."""
    mount, parent = staticmethod(memory_v1_mount), staticmethod(own_memory_cgroup)

    def empty(self):
        wait_until(lambda: not any(path.read_text() for path in self.path.rglob("tasks")), "the cgroup to empty")
