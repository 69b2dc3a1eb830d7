"""The JDK under test, its programs, and how our frames compare with the JVM's own account."""
import collections
import os
import pathlib
import re
import shutil
import subprocess

from support.paths import BUILD, ROOT

SOURCES = ROOT / "tests/java_programs"
LIBRARIES = BUILD / "tests/bin"
MAX_INLINED = 32


def home():
    """$FAULTD_JAVA_HOME, or the JDK that has the system's javac."""
    return pathlib.Path(os.environ.get("FAULTD_JAVA_HOME") or pathlib.Path(shutil.which("javac")).resolve().parents[1])


def build(folder):
    subprocess.run([home() / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-encoding", "UTF-8", "-d", folder,
                    *SOURCES.glob("*.java")], check=True)


def line(source, mark):
    """"Heap.java:12", for the line marked "line: MARK"."""
    lines = (SOURCES / source).read_text().splitlines()
    return next(f"{source}:{number}" for number, text in enumerate(lines, 1) if text.endswith(f"line: {mark}"))


def frames(stack):
    """The Java frames, each as (function, line), with 0 for no line."""
    return tuple((frame["function"], int((frame["source"] or "").partition(":")[2] or 0))
                 for frame in stack if frame["language"] == "java")


def told_frame(text):
    """The same for "a.B.c:12" or JVMTI's "La/B;c:12". Classes that the JVM made lose their serial numbers."""
    name, _, number = text.rpartition(":")
    owner, _, method = name[1:].rpartition(";") if ";" in name else name.rpartition(".")
    owner = re.sub(r"(?<=\$\$Lambda).*|[./]0x[0-9a-f]+$", "", owner)
    return f"{owner.replace('/', '.')}.{method}", int(number)


def read_account(path):
    """What account.c wrote, as a Counter of (ip, frames)."""
    account, known = collections.Counter(), {}
    for text in path.read_text().split("\n")[1:]:
        ip, *told = text.split()
        account[int(ip), tuple(known.get(frame) or known.setdefault(frame, told_frame(frame)) for frame in told)] += 1
    return account


def outer_frames(stack):
    """Without the line and the inlined methods of an interrupted frame, at which AsyncGetCallTrace() only guesses."""
    first = next((at for at, frame in enumerate(stack) if frame["language"] != "jit"), 0)
    if stack[first]["language"] != "java":
        return frames(stack)
    (function, _), *rest = frames(stack[next(at for at in range(first, len(stack)) if not stack[at]["inlined"]):])
    return ((function, None), *rest)


def compare(account, rows):
    """For "probes" and "faults": how many the JVM accounted for, and the (ip, frames) of those that no row matches."""
    ours = collections.Counter()
    for row in rows:
        stack = row["stack"]
        if stack and stack[0]["function"] == "probe":
            ours[0, frames(stack)] += row["count"]
        if stack:
            ours[int(stack[0]["ip"], 16), outer_frames(stack)] += row["count"]

    results = {"probes": [0, []], "faults": [0, []]}
    for (ip, told), count in account.items():
        forms = [told] + [((told[at][0], None), *told[at + 1:]) for at in range(min(len(told), MAX_INLINED)) if ip]
        result = results["faults" if ip else "probes"]
        result[0] += count
        for form in forms:
            matched = min(count, ours[ip, form])
            ours[ip, form] -= matched
            count -= matched
        result[1] += [(ip, told)] * count
    return results
