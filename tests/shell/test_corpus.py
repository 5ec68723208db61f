"""Agreement with model-labelled commands from real sessions."""

import json

import pytest

from otel_observe.shell import Shell


@pytest.fixture(scope="module")
def rows(shared):
    lines = (shared / "corpus" / "commands.jsonl").read_text(encoding="utf-8").split("\n")
    labelled = [json.loads(line) for line in lines if line]
    return [(row, Shell().parse(row["command"])) for row in labelled if not row["ambiguous"]]


def same_files(found, labelled):
    """Labels spell a path as written, while ours is joined to an earlier `cd`."""
    ends = {"/" + path.rstrip("/") for path in labelled}
    paths = {"/" + path.rstrip("/") for path in found}
    return len(paths) == len(ends) and all(any(path.endswith(end) for path in paths) for end in ends)


def agreement(pairs):
    results = [same_files(found, labelled) for found, labelled in pairs if found or labelled]
    return sum(results) / len(results)


def test_tests_are_told_from_other_commands(rows):
    assert sum((command.kind == "test") == row["is_test"] for row, command in rows) / len(rows) >= 0.99


def test_reads_agree(rows):
    assert (
        agreement(([view.path for view in command.effects.views], row["reads"]) for row, command in rows)
        >= 0.97
    )


def test_writes_agree(rows):
    def written(effects):
        return [*(change.path for change in effects.changes), *effects.discards]

    assert agreement((written(command.effects), row["writes"]) for row, command in rows) >= 0.97


def test_discards_agree(rows):
    assert [row["command"] for row, command in rows if bool(command.effects.discards) != row["reverts"]] == []
