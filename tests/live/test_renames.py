"""A fault keeps the names that its thread and its process had when it was taken."""
from support.scenarios import answers_fixture

N = 10
SITE = ("--function", "write_under_a_name")
answers = answers_fixture("hard_counts", {"rename-thread": N, "rename-process": N})


def counts(answers, by, *filters):
    rows = answers.rows("report", "--by", by, *SITE, *filters)
    return sorted((row["comm"], row.get("thread"), row["count"] // N) for row in rows)


def test_each_name_of_a_thread_has_its_row(answers):
    assert counts(answers, "comm,tid") == [
        ("hard_counts", "job-one", 5), ("hard_counts", "job-two", 2),
        ("serving", "helper", 4), ("serving", "serving", 8), ("starting", "helper", 2), ("starting", "starting", 1)]
    assert counts(answers, "comm,tid", "--comm", "job-one") == [("hard_counts", "job-one", 5)]


def test_a_processs_name_covers_the_faults_of_its_time(answers):
    assert counts(answers, "comm") == [("hard_counts", None, 7), ("serving", None, 12), ("starting", None, 3)]
    assert counts(answers, "comm", "--comm", "starting") == [("starting", None, 3)]
    assert counts(answers, "comm", "--comm", "serving") == [("serving", None, 12)]
    stacks = answers.text("report", "--format", "folded", *SITE).splitlines()
    assert {line.split(";")[0] for line in stacks} == {"hard_counts", "starting", "serving"}


def test_a_process_has_one_row_under_its_latest_name(answers):
    assert counts(answers, "pid") == [("serving", None, 22)]
    assert counts(answers, "pid,comm") == counts(answers, "comm")
