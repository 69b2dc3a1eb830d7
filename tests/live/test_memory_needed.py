"""The advised limit takes nine in ten refaults away, and is at most 1.3 times the least that does."""
import contextlib
import os

import pytest

from support.memory_limit import Limits
from support.page_cache import MIB

pytestmark = pytest.mark.vm
# Each takes seconds under emulation, so the kernels share them. `scripts/bench memory_needed` runs all six.
CASES = ([("thrashing", "loop"), ("swap", "uniform")] if os.environ.get("FAULTD_TEST_VM") == "6.1"
         else [("thrashing", "skewed"), ("swap", "loop")])


@pytest.fixture(scope="module")
def limits():
    with contextlib.ExitStack() as cleanup:
        yield Limits(cleanup)


@pytest.mark.parametrize("kind, pattern", CASES)
def test_the_advised_limit(limits, kind, pattern):
    with limits.start(kind, pattern, 14 * MIB) as workload:
        before = workload.read_back_at(6 * MIB, rounds=5)
        finding = workload.finding()
        needed = finding["memory_needed"]
        assert f"to {needed // MIB}M" in finding["advice"] and "memory_needed" in finding["estimated"]
        assert workload.read_back_at(needed, rounds=5) <= before / 10
        assert workload.read_back_at(needed / 1.3, rounds=2) > before / 10
