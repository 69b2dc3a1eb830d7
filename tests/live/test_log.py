"""What the daemon writes to its log, and how much."""
import signal

import pytest

from support.waiting import wait_until

LINES_A_MINUTE = 20


@pytest.mark.parametrize("level, says_it_started", [("info", True), ("err", False)])
def test_the_level_chooses_the_messages(watch, level, says_it_started):
    _, daemon = watch("touch", options=["--log-level", level])
    daemon.status()

    assert ("is recording" in daemon.log()) == says_it_started


def test_a_repeated_message_is_limited(watch, run_dir):
    config = run_dir / "faultd.conf"
    config.write_text("")
    _, daemon = watch("touch", options=["--config", config])

    for budget in range(2, 2 * LINES_A_MINUTE):
        config.write_text(f"budget = {budget}\n")
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: daemon.status()["sampling"]["budget_percent"] == budget, "the reload")

    lines = [line for line in daemon.log().splitlines() if "reloaded" in line]
    assert lines[LINES_A_MINUTE - 1].endswith("(no more like this for up to a minute)")
    # On a very slow host the minute may end meanwhile, and then the log says what it left out.
    assert len(lines) == LINES_A_MINUTE or "were left out" in lines[LINES_A_MINUTE]
