from tests.readers.formats import FIXTURES, Read, records_of, write

EVENTS = FIXTURES / "copilot-cli" / "events.jsonl"


def test_failed_polled_stopped_and_denied_commands_are_told_apart():
    assert Read(EVENTS).outcomes == [("failed", 2), ("failed", 1), ("interrupted", None), ("rejected", None)]


def test_only_successful_tools_read_and_edit():
    read = Read(EVENTS)
    assert read.files("read") == read.files("unwritten") == ["src/cart.py"]
    assert read.files("written") == ["a/x", "b/y"]


def test_an_inline_subagent_has_its_own_span():
    read = Read(EVENTS)
    (subagent,) = (step for step in read.steps if step.call_id == "helper")
    assert [step.name for step in read.tools if step.parent_id == subagent.span_id] == ["view"]


def test_input_tokens_are_unknown_not_zero():
    assert [(step.input_tokens, step.output_tokens) for step in Read(EVENTS).replies] == [(None, 30)]


def test_a_notification_ends_a_slow_command(tmp_path):
    notice = {"type": "system.notification", "data": {"kind": {"shellId": "1", "exitCode": 3}}}
    assert Read(write(tmp_path / "e.jsonl", *records_of(EVENTS)[:7], notice)).outcomes[-1] == ("failed", 3)


def test_discovery_honours_the_home_override(tmp_path):
    write(tmp_path / "session-state" / "id" / "events.jsonl", *records_of(EVENTS))
    assert Read(environ={"COPILOT_HOME": str(tmp_path)}).ids == Read(EVENTS).ids
