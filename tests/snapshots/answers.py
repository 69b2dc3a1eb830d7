"""Writes FOLDER/answers.json.gz: what today's faultctl says about the files in FOLDER."""
import gzip
import json
import pathlib
import sys

from support.faultctl import Faultctl

FILES = ["snapshot.faultd", "history.db"]
QUESTIONS = ["report", "report --by host,unit,tid,stack", "report --by time,mode,cause,mapping,huge,waited_for",
             "report --by caller,released_by", "maps", "pages", "slow", "explain", "hypercalls", "files",
             "pages --guest", "resident"]


def answer(folder, file, question):
    whole = Faultctl("/nonexistent").json(*question.split(), folder / file)
    return {name: whole[name] for name in ("totals", "rows") if name in whole}


if __name__ == "__main__":
    folder = pathlib.Path(sys.argv[1])
    answers = {file: {question: answer(folder, file, question) for question in QUESTIONS} for file in FILES}
    (folder / "answers.json.gz").write_bytes(gzip.compress(json.dumps(answers, indent=1).encode(), mtime=0))
