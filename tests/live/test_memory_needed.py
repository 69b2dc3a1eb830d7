"""The advised limit takes nine in ten refaults away, and is at most 1.3 times the least that does."""
import contextlib

import pytest

from support.memory_limit import Limits
from support.page_cache import MIB

pytestmark = pytest.mark.vm


@pytest.fixture(scope="module")
def limits():
    with contextlib.ExitStack() as cleanup:
        yield Limits(cleanup)


@pytest.mark.parametrize("kind, pattern, size", [("thrashing", "loop", 16), ("thrashing", "uniform", 12),
                                                 ("thrashing", "skewed", 16), ("swap", "loop", 12)])
def test_the_advised_limit(limits, kind, pattern, size):
    with limits.start(kind, pattern, size * MIB) as workload:
        before = workload.read_back_at(6 * MIB, rounds=5)
        finding = workload.finding()
        needed = finding["memory_needed"]
        assert f"to {needed // MIB}M" in finding["advice"] and "memory_needed" in finding["estimated"]
        assert workload.read_back_at(needed, rounds=5) <= before / 10
        assert workload.read_back_at(needed / 1.3, rounds=2) > before / 10
