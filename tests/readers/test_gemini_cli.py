import json

from tests.readers.formats import FIXTURES, Read, records_of, write

DOCUMENT, LOG = FIXTURES / "gemini-cli" / "session.json", FIXTURES / "gemini-cli" / "session.jsonl"


def test_the_closing_exit_code_counts_and_a_cancelled_call_never_ran():
    assert Read(DOCUMENT).outcomes == [("failed", 2), ("rejected", None)]


def test_the_project_hash_finds_the_root_so_both_spellings_are_one_file():
    read = Read(DOCUMENT)
    assert {(step.agent, step.repo) for step in read.steps} == {("gemini-cli", "shop")}
    assert (read.files("written"), read.files("reverted")) == (["src/cart.py"] * 2, ["src/cart.py"])


def test_a_rewritten_message_counts_once_and_a_rewound_one_has_still_run():
    read = Read(LOG)
    assert read.outcomes == [("failed", 1), ("ok", 0), ("unknown", None)]
    assert [(step.input_tokens, step.output_tokens) for step in read.replies] == [(100, 15)] * 3


def test_a_masked_result_does_not_replace_the_real_one(tmp_path):
    records = records_of(LOG)[:4]
    masked = json.loads(json.dumps(records[3]))
    masked["toolCalls"][0]["result"] = [
        {"functionResponse": {"response": {"output": "<tool_output_masked>"}}}
    ]
    assert Read(write(tmp_path / "s.jsonl", *records, masked)).outcomes == [("failed", 1)]


def test_discovery_takes_the_marked_root_and_joins_subagents(tmp_path):
    project = tmp_path / ".gemini" / "tmp" / "slug"
    header, *messages = records_of(LOG)
    write(project / "chats" / "session-1.jsonl", header, *messages)
    write(
        project / "chats" / header["sessionId"] / "sub.jsonl",
        header | {"sessionId": "sub", "kind": "subagent"},
        *messages,
    )
    (project / ".project_root").write_text("/srv/dev/till")
    read = Read(environ={"GEMINI_CLI_HOME": str(tmp_path)})
    assert (len(read.traces), len(read.commands), {step.repo for step in read.steps}) == (1, 6, {"till"})
