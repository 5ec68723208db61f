import json

from tests.readers.formats import FIXTURES, Read, records_of, write

FULL = FIXTURES / "antigravity" / "transcript_full.jsonl"


def test_results_pair_with_calls_in_step_order_and_background_tasks_end():
    read = Read(FULL)
    assert read.outcomes == [("failed", 2), ("ok", 0)]
    assert read.files("read") == read.files("unwritten") == ["src/cart.py"]
    assert read.files("written") == ["src/tax.py"]


def test_tokens_are_unknown_where_they_are_not_recorded():
    assert [step.input_tokens for step in Read(FULL).replies] == [150, None, None]


def test_discovery_names_sessions_by_folder_and_leaves_the_trimmed_twin(home):
    for name in ("one", "two"):
        logs = home / ".gemini" / "antigravity-cli" / "brain" / name / ".system_generated" / "logs"
        for file in ("transcript_full.jsonl", "transcript.jsonl"):
            write(logs / file, *records_of(FULL))
    read = Read()
    assert ({step.session_id for step in read.steps}, len(read.commands)) == ({"one", "two"}, 4)


def test_a_trimmed_transcript_alone_has_its_arguments_decoded(tmp_path):
    steps = records_of(FULL)
    for call in (call for step in steps for call in step.get("tool_calls", ())):
        call["args"] = {key: json.dumps(value) for key, value in call["args"].items()}
    assert Read(write(tmp_path / "transcript.jsonl", *steps)).steps == Read(FULL).steps
