"""What a viewer of Chrome trace JSON demands of complete events."""
import collections
import decimal
import json


def checked_tracks(text):
    """Checks the rules, and returns {track name: its slices}."""
    events = json.loads(text, parse_float=decimal.Decimal)["traceEvents"]
    assert {event["ph"] for event in events} <= {"M", "X"}
    assert all(type(event["pid"]) is int and type(event["tid"]) is int for event in events)
    processes = {event["pid"] for event in events if event["name"] == "process_name"}
    names = {(event["pid"], event["tid"]): event["args"]["name"] for event in events if event["name"] == "thread_name"}
    tracks = collections.defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            assert event["pid"] in processes and event["name"] and event["ts"] >= 0 and event["dur"] >= 0
            tracks[event["pid"], event["tid"]].append(event)
    assert min((slices[0]["ts"] for slices in tracks.values()), default=0) == 0
    for slices in tracks.values():
        check_nesting(slices)
    return {names[track]: slices for track, slices in tracks.items()}


def check_nesting(slices):
    assert [event["ts"] for event in slices] == sorted(event["ts"] for event in slices)
    open_ends = []
    for event in slices:
        while open_ends and open_ends[-1] <= event["ts"]:
            open_ends.pop()
        assert not open_ends or event["ts"] + event["dur"] <= open_ends[-1], f"{event} overlaps its caller's end"
        open_ends.append(event["ts"] + event["dur"])
