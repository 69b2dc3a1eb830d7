"""Workloads that get advice, and how to follow it. The tests count faults; `scripts/bench savings` times them."""
import dataclasses
import os
import subprocess
import time

from support.paths import ROOT, WORKLOADS, program, words

RUNTIMES = ROOT / "tests/workloads/runtimes"
JEMALLOC = {"LD_PRELOAD": "libjemalloc.so.2"}
MIMALLOC = {"LD_PRELOAD": "libmimalloc.so"}
TCMALLOC = {"LD_PRELOAD": "libtcmalloc_minimal.so.4"}
JAVA = ["java", "-XX:+UseG1GC", "-Xms16m", "-cp", WORKLOADS]
PROGRAMS = {
    "python": ["/usr/bin/python3", RUNTIMES / "heap.py"],
    "node": ["node", "--max-old-space-size=80", RUNTIMES / "heap.js"],
    "java": [*JAVA, "-Xmx1g", "Heap"],
    "small-java": [*JAVA, "-Xmx128m", "Heap"],
    "go": [program("heap_go")],
    "malloc": [program("explain_churn")],
    "growth": [program("explain_growth")],
    "advised": [program("advised")],
}


@dataclasses.dataclass
class Case:
    """`run` is a key of PROGRAMS and its arguments. For a fix in the code, `fixed` replaces the first of those."""
    finding: str
    run: str
    advised: str  # words in the advice
    allocator: str | None = None
    fixed: str | None = None
    environment: dict = dataclasses.field(default_factory=dict)
    waits: bool = False  # its faults sleep, so the saving is not CPU time

    def command(self, fixed=False, scale=1):
        name, how, *sizes = self.run.split()
        how = self.fixed if fixed and self.fixed else how
        return words([*PROGRAMS[name], how, *sizes[:-1], int(sizes[-1]) * scale])

    def row(self, rows):
        """None if there is no such finding."""
        return next((row for row in rows if (row["id"], row.get("allocator")) == (self.finding, self.allocator)), None)


CHURN, TOUCH, FORK = "allocator-churn", "first-touch", "fork-cow"
CASES = {
    "glibc, 8 buffers of 1 MiB": Case(CHURN, "malloc malloc 1024 8 12", "MALLOC_TRIM_THRESHOLD_=", "glibc"),
    "glibc, one of 40 MiB": Case(CHURN, "malloc malloc 40960 1 5", "MALLOC_MMAP_MAX_=0", "glibc"),
    "malloc_trim": Case(CHURN, "advised trim 80", "malloc_trim() less often", "glibc", "trim-rarely"),
    "jemalloc, one of 16 MiB": Case(CHURN, "malloc malloc 16384 1 8", "dirty_decay_ms:-1", "jemalloc", None, JEMALLOC),
    "tcmalloc, decommitting": Case(CHURN, "malloc malloc 8192 2 8", "TCMALLOC_RELEASE_RATE=0", "tcmalloc", None,
                                   {**TCMALLOC, "TCMALLOC_AGGRESSIVE_DECOMMIT": "true"}),
    "mimalloc, one of 40 MiB": Case(CHURN, "malloc malloc 40960 1 6", "MIMALLOC_PURGE_DELAY=-1", "mimalloc", None,
                                    MIMALLOC),
    "own madvise, reused": Case(CHURN, "advised release 80", "keep the memory and reuse it", None, "reuse"),
    "own madvise, MADV_FREE": Case(CHURN, "advised release 80", "MADV_FREE", None, "release-lazily"),
    "Go, bursts": Case(CHURN, "go bursts 32 6", "GODEBUG=madvdontneed=0", "go"),
    "JVM, shrinking heap": Case(CHURN, "small-java churn 64 8", "-XX:MaxHeapFreeRatio=100", "jvm"),
    "JVM, direct buffers": Case(CHURN, "java new-buffer 33 6", "direct buffers in a pool", "jvm", "one-buffer"),
    "V8, objects": Case(CHURN, "node objects 16 24", "--max-semi-space-size=", "v8"),
    "V8, large arrays": Case(CHURN, "node arrays 32 6", "No setting of the V8 engine", "v8", "one-array"),
    "CPython, objects": Case(CHURN, "python objects 16 10", "PYTHONMALLOC=malloc", "cpython"),
    "NumPy, temporaries": Case(CHURN, "python arrays 2 60", "MALLOC_TRIM_THRESHOLD_=", "glibc"),
    "NumPy, in place": Case(CHURN, "python arrays 2 60", "out=", "glibc", "in-place"),

    "own mapping, huge pages": Case(TOUCH, "growth small 64", "MADV_HUGEPAGE", None, "huge"),
    "glibc, one block": Case(TOUCH, "growth malloc 64", "glibc.malloc.hugetlb=1", "glibc"),
    "glibc, small blocks": Case(TOUCH, "advised small-blocks 16384", "glibc.malloc.hugetlb=1", "glibc"),
    "glibc, a thread's arena": Case(TOUCH, "advised small-blocks-in-thread 16384", "glibc.malloc.top_pad", "glibc"),
    "jemalloc, growing": Case(TOUCH, "advised small-blocks 16384", "thp:always", "jemalloc", None, JEMALLOC),
    "mimalloc, growing": Case(TOUCH, "advised small-blocks 16384", "MIMALLOC_", "mimalloc", None, MIMALLOC),
    "JVM, growing": Case(TOUCH, "java keep 1 128", "-XX:+UseTransparentHugePages", "jvm"),
    "CPython, growing": Case(TOUCH, "python keep 1 64", "PYTHONMALLOC=malloc", "cpython"),
    "NumPy, opted out": Case(TOUCH, "python one-array 1 128", "NUMPY_MADVISE_HUGEPAGE=1", "glibc", None,
                             {"NUMPY_MADVISE_HUGEPAGE": "0"}),

    "fork and exec": Case(FORK, "advised fork-and-exec 10", "posix_spawn()", None, "spawn"),
    "fork to save, rarely": Case(FORK, "advised save 10", "Fork less often", None, "save-rarely"),
    "fork to save, MADV_DONTFORK": Case(FORK, "advised save 10", "MADV_DONTFORK", None, "save-without-table"),
    "CPython, workers": Case(FORK, "python workers 16 8", "gc.freeze()", "cpython", "frozen"),

    "a cache without a bound": Case("growth", "advised leak 320", "give it a bound", None, "bound"),
    "shared file, rarer syncs": Case("dirty-writeback", "advised sync-often 10", "less often", None, "sync-rarely"),
    "shared file, pwrite": Case("dirty-writeback", "advised sync-often 10", "pwrite()", None, "write-by-call"),
    "cold file": Case("cold-file", "advised read-cold 2048", "MADV_WILLNEED", None, "read-ahead", waits=True),
    "scattered reads": Case("wasted-readahead", "advised scatter 300", "MADV_RANDOM", None, "scatter-singly",
                            waits=True),
    "userfaultfd": Case("userfaultfd", "advised handle-singly 256", "many pages with each UFFDIO_COPY", None,
                        "handle-in-batches", waits=True),
    "mapping lock": Case("lock-wait", "advised touch-late 60", "touch memory before it is needed", None, "touch-early",
                         waits=True),
}


@dataclasses.dataclass
class Usage:
    pid: int
    faults: int
    major: int
    cpu_ns: float
    wall_ns: float


def measure(command, folder=None, environment=None, settings=None):
    """By the kernel's own count. A shell takes `settings`, as if they were pasted."""
    start = time.monotonic_ns()
    process = subprocess.Popen(words(["sh", "-c", f'{settings or ""} exec "$@"', "sh", *command]), cwd=folder,
                               env={**os.environ, **(environment or {})}, stdin=subprocess.DEVNULL,
                               stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return Usage(process.pid, usage.ru_minflt + usage.ru_majflt, usage.ru_majflt,
                 (usage.ru_utime + usage.ru_stime) * 1e9, time.monotonic_ns() - start)


def follow(case, row, folder, scale=1):
    return measure(case.command(True, scale), folder, case.environment, None if case.fixed else row["settings"])
