import json

from tests.readers.formats import FIXTURES, Read, records_of, write

OUTPUT, FLAT, SDK = (FIXTURES / "openhands" / f"{name}.jsonl" for name in ("output", "flat", "sdk"))


def test_each_line_of_an_evaluation_is_a_session_and_a_wait_ends_its_command():
    read = Read(OUTPUT)
    assert (len(read.traces), {step.repo for step in read.steps}) == (2, {"shop"})
    assert read.outcomes == [("ok", 0), ("ok", 0), ("failed", 2), ("failed", 2)]
    assert read.files("read") == read.files("unwritten") == ["src/cart.py"]


def test_a_time_without_a_zone_is_utc():
    assert Read(OUTPUT).commands[0].start_ns == 1_772_445_601 * 10**9


def test_events_of_2024_follow_the_shell_and_edit_in_python_cells():
    read = Read(FLAT)
    assert read.files("read") == read.files("unwritten") == ["src/cart.py"]
    assert read.files("written") == ["src/tax.py"]


def test_the_sdks_error_flag_means_refused_and_not_failed():
    read = Read(SDK)
    assert (read.outcomes, read.files("written")) == ([("failed", 1), ("rejected", None)], ["src/tax.py"])


def test_a_folder_of_events_is_one_session_in_numeric_order(home):
    for number, event in enumerate(json.loads(OUTPUT.read_text().splitlines()[0])["history"]):
        write(home / ".openhands" / "sessions" / "one" / "events" / f"{number}.json", event)
    read = Read()
    assert (len(read.traces), read.outcomes) == (1, [("ok", 0), ("ok", 0), ("failed", 2)])
    assert read.account.records == 11


def test_a_broken_first_event_costs_only_itself(tmp_path):
    events = tmp_path / "one" / "events"
    for number, event in enumerate(records_of(SDK), 1):
        write(events / f"event-{number:05}-{event['id']}.json", event)
    (events / "event-00000-x.json").write_text('{"kind": "Sys')
    read = Read(environ={"OPENHANDS_CONVERSATIONS_DIR": str(tmp_path)})
    assert (read.outcomes, read.account.broken) == (Read(SDK).outcomes, 1)
