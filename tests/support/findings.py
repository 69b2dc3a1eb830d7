"""Reads `faultctl explain`'s rows."""


def finding(rows, name):
    """The one finding with this id, which must have everything that a finding promises."""
    (row,) = [row for row in rows if row["id"] == name]
    assert row["faults"] > 0 and row["time_ns"] > 0 and 2 <= row["percent"] <= 100
    assert row["pid"] and row["summary"] and row["stack"] and row["advice"] and row["tradeoff"]
    return row


def printed_settings(table):
    """The environment that the first finding's line of settings gives when it is pasted."""
    line = table.split("Use:\n")[1].splitlines()[0]
    return dict(word.split("=", 1) for word in line.split())
