import json
import sqlite3

import pytest

from tests.readers.formats import FIXTURES, Read, write

EXPORT = FIXTURES / "opencode" / "export.json"
SESSION = json.loads(EXPORT.read_text())


@pytest.fixture
def store(home):
    folder = home / ".local" / "share" / "opencode"
    folder.mkdir(parents=True)
    return folder


def fill(path, directory="/srv/dev/shop"):
    def data(record):
        return json.dumps({key: value for key, value in record.items() if key != "id"}).replace(
            "/srv/dev/shop", directory
        )

    database, info = sqlite3.connect(path), SESSION["info"]
    database.executescript(
        "PRAGMA journal_mode = WAL; CREATE TABLE session (id, parent_id, directory, version, time_created);"
        "CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, data);"
    )
    database.execute(
        "INSERT INTO session VALUES (?, NULL, ?, ?, ?)",
        (info["id"], directory, info["version"], info["time"]["created"]),
    )
    for message in SESSION["messages"]:
        own = message["info"]
        database.execute(
            "INSERT INTO message VALUES (?, ?, ?, ?)",
            (own["id"], info["id"], own["time"]["created"], data(own)),
        )
        database.executemany(
            "INSERT INTO part VALUES (?, ?, ?)",
            [(part["id"], own["id"], data(part)) for part in message["parts"]],
        )
    database.commit()
    return database


def test_the_recorded_exit_code_decides_even_with_no_output():
    assert Read(EXPORT).outcomes == [("failed", 1), ("rejected", None), ("interrupted", None)]


def test_listings_snapshots_and_repeated_tokens_add_nothing():
    read = Read(EXPORT)
    assert read.files("read") == read.files("written") == ["src/cart.py"]
    assert [(step.input_tokens, step.output_tokens) for step in read.replies] == [(150, 15)] * 3


def test_a_child_session_joins_its_parent(tmp_path):
    info = SESSION["info"] | {"id": "ses_child", "parentID": SESSION["info"]["id"]}
    read = Read(EXPORT, write(tmp_path / "child.json", SESSION | {"info": info}))
    assert (len(read.traces), len(read.commands)) == (1, 6)


def test_the_database_gives_the_exports_steps_and_is_left_untouched(store):
    fill(store / "opencode.db").close()
    before = {path: path.read_bytes() for path in store.iterdir()}
    assert Read().steps == Read(EXPORT).steps
    assert {path: path.read_bytes() for path in store.iterdir()} == before


def test_rows_still_in_the_log_are_found_for_their_repo_alone(store, tmp_path):
    for name in ("shop", "other"):
        (tmp_path / name).mkdir()
    database = fill(store / "opencode.db", (tmp_path / "shop").as_posix())
    assert Read(repo=tmp_path / "shop").ids == Read(EXPORT).ids
    assert Read(repo=tmp_path / "other").steps == []
    database.close()


def test_a_damaged_database_is_a_problem_that_names_it(store):
    (store / "opencode.db").write_bytes(b"SQLite format 3\0" + b"x" * 5000)
    (problem,) = Read().account.problems
    assert problem.file.endswith("opencode.db") and "database cannot be read" in problem.message


def test_the_older_file_store_gives_the_exports_steps(tmp_path):
    storage, info = tmp_path / "opencode" / "storage", SESSION["info"]
    write(storage / "session" / "p1" / f"{info['id']}.json", info)
    for message in SESSION["messages"]:
        write(storage / "message" / info["id"] / f"{message['info']['id']}.json", message["info"])
        for part in message["parts"]:
            write(storage / "part" / message["info"]["id"] / f"{part['id']}.json", part)
    assert Read(environ={"XDG_DATA_HOME": str(tmp_path)}).steps == Read(EXPORT).steps
    assert Read(storage).account.problems == []
