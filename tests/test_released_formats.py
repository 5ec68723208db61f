"""What an earlier release stored still opens. Never write the files in `released/` again; add new ones."""

import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support.cli import report_json, run
from tests.support.processor import Processor

TESTS = Path(__file__).parent
RELEASED = TESTS / "released"
# What the released files were made from.
TRANSCRIPTS = (TESTS / "fixtures/claude-code/session.jsonl", TESTS / "fixtures/trace/session.json")
COUNTS = {"commands": 4, "failed_commands": 2, "edits": 2, "reverts": 0}


def test_archive_of_version_1_opens_and_merges_with_its_transcripts():
    for paths in ([RELEASED / "archive-1"], [RELEASED / "archive-1", *TRANSCRIPTS]):
        report = report_json(*(word for path in paths for word in ("--trace-dir", path)))
        assert (report["sessions"], report["counts"], report["problems"]) == (2, COUNTS, [])


def test_store_of_version_1_opens_and_a_re_send_doubles_nothing(tmp_path):
    with closing(sqlite3.connect(tmp_path / "store.db")) as store:
        store.executescript((RELEASED / "store-1.sql").read_text(encoding="utf-8"))
    with Processor(tmp_path) as processor:
        assert report_json("--processor", processor.url)["counts"] == COUNTS
        run("convert", *TRANSCRIPTS, "--endpoint", processor.url)
        assert report_json("--processor", processor.url)["counts"] == COUNTS
