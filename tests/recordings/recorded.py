"""The sample recordings, and small ones made to order."""
import pytest

from support.paths import ROOT

SAMPLES = ROOT / "tests/recordings/samples"
TABLES = SAMPLES / "tables"
PUBLIC = ROOT.parent / "shared/samples/public"

# Where `tables` was loaded in tables.dat and tables.report.txt.
TABLES_MAPS = """\
557fe3b8b000-557fe3b8c000 r--p 00000000 00:01 7 /opt/demo/tables
557fe3b8c000-557fe3b8d000 r-xp 00001000 00:01 7 /opt/demo/tables
"""
FILL, SCAN, REWRITE = 0x557fe3b8c310, 0x557fe3b8c3a0, 0x557fe3b8c3d0


def public(name):
    """Another project's test file, which is not ours to ship."""
    if not (PUBLIC / name).exists():
        pytest.skip(f"the public sample {name} is not here")
    return PUBLIC / name


def write(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def event(time, body, task="demo-7", cpu=0):
    return f"{task:>22} [{cpu:03}] d... {time}: {body}\n"


def fault(time, ip=0x401000, code=6, address=0x7f0000001000, **where):
    return event(time, f"page_fault_user: address={address:#x} ip={ip:#x} error_code={code:#x}", **where)


def column(rows, name):
    return [row[name] for row in rows]
