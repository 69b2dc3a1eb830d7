"""The lint step that keeps folders using each other in one direction."""
import subprocess

import pytest

from support import paths

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("includes, circle", [
    ({"daemon/a/a.c": "b/b.h", "daemon/b/b.h": "c/c.h", "daemon/c/c.h": None}, False),
    ({"daemon/a/a.h": "b/b.h", "daemon/b/b.h": "c/c.h", "daemon/c/c.h": "a/a.h"}, True),
    ({"lib/a/a.c": "b/b.h", "include/b/b.h": None, "lib/b/b.c": "a/a.h", "include/a/a.h": None}, True),
    ({"lib/a/x/x.h": "y/y.h", "lib/a/y/y.h": "x/x.h"}, True),
    ({"daemon/log.c": "a/a.h", "daemon/log.h": None, "daemon/a/a.h": "log.h"}, True),
    ({"daemon/a/x.h": "y.h", "daemon/a/y.h": "x.h"}, False),
])
def test_a_circle_is_refused_with_its_includes(tmp_path, includes, circle):
    for name, header in includes.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f'#include "{header}"\n' if header else "")

    result = subprocess.run([paths.ROOT / "scripts/include-circles", tmp_path], capture_output=True, text=True)

    assert (result.returncode, result.stderr) == (circle, "")
    assert all(f"{name} includes" in result.stdout for name, header in includes.items() if header) == circle
