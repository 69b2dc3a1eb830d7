"""Reads `faultctl resident`'s answers, and the kernel's own count to hold them against."""
import os
import pathlib
import re

MIB = 1 << 20
UNIT = 1024 * os.sysconf("SC_PAGE_SIZE")  # as in tests/workloads/holders.c


def held(ctl, *arguments, by="caller", field="resident_bytes"):
    """{value of the key: bytes}"""
    sums = {}
    for row in ctl.rows("resident", "--by", by, "-n", 0, *arguments):
        sums[row[by]] = sums.get(row[by], 0) + row[field]
    return sums


def kernel_bytes(pid, name="RssAnon"):
    return 1024 * int(re.search(rf"^{name}:\s*(\d+)", pathlib.Path(f"/proc/{pid}/status").read_text(), re.M)[1])


def has_note(answer, words):
    return any(words in note for note in answer["notes"])
