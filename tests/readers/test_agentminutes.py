import pytest

from tests.readers.formats import FIXTURES, Read, write

FOLDER = FIXTURES / "agentminutes"


def test_claude_codes_rules_apply_and_its_shell_is_followed():
    read = Read(FOLDER / "session.json")
    assert (read.outcomes, read.files("read")) == ([("ok", 0), ("ok", 0), ("failed", 2)], ["src/cart.py"])
    assert (read.replies[0].name, read.replies[0].input_tokens) == ("model-x", 150)
    assert {step.agent for step in read.steps} == {"claude-code"}


@pytest.mark.parametrize(
    ("harness", "native"),
    [
        ("codex", "codex/rollout.jsonl"),
        ("copilot", "copilot-cli/events.jsonl"),
        ("antigravity", "antigravity/transcript_full.jsonl"),
    ],
)
def test_events_get_the_native_transcripts_ids(harness, native):
    read = Read(FOLDER / f"{harness}.jsonl")
    assert read.outcomes == [("failed", 2)]
    assert read.ids <= Read(FIXTURES / native).ids


def test_an_unknown_harness_is_named(tmp_path):
    path = write(
        tmp_path / "s.json", {"agentminutes_schema": "0.2.0", "meta": {"harness": "newcomer"}, "events": []}
    )
    (problem,) = Read(path).account.problems
    assert "newcomer" in problem.message
