import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from otel_observe.otlp.archive import Archive
from otel_observe.otlp.json_codec import from_json
from otel_observe.otlp.sender import NotDelivered
from otel_observe.otlp.signals import Signal


def request(name):
    return Signal.TRACES.request_class(resource_spans=[{"schema_url": name}])


def names(lines):
    return [from_json(line, Signal.TRACES.request_class).resource_spans[0].schema_url for line in lines]


def test_each_signal_is_added_to_its_own_file(tmp_path):
    folder = tmp_path / "new" / "archive"
    Archive(folder).send(Signal.TRACES, request("first"))
    Archive(folder).send(Signal.LOGS, Signal.LOGS.request_class(resource_logs=[{}]))
    Archive(folder).send(Signal.TRACES, request("second"))
    assert names((folder / "traces.jsonl").read_bytes().splitlines()) == ["first", "second"]
    assert (folder / "logs.jsonl").read_bytes() == b'{"resourceLogs":[{}]}\n'


def test_a_torn_line_is_kept_and_does_not_swallow_the_next(tmp_path):
    (tmp_path / "traces.jsonl").write_bytes(b'{"resourceSp')
    Archive(tmp_path).send(Signal.TRACES, request("next"))
    torn, *rest = (tmp_path / "traces.jsonl").read_bytes().splitlines()
    assert (torn, names(rest)) == (b'{"resourceSp', ["next"])


def test_writers_at_the_same_time_keep_their_lines_whole(tmp_path):
    sent = [str(number) * 50_000 for number in range(16)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: Archive(tmp_path).send(Signal.TRACES, request(name)), sent))
    assert sorted(names((tmp_path / "traces.jsonl").read_bytes().splitlines())) == sorted(sent)


OUT_OF_SPACE = """
import pathlib, resource, sys
from otel_observe.otlp.archive import Archive, NotDelivered, Signal
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
request = Signal.TRACES.request_class(resource_spans=[{"schema_url": "x" * 5000}])
try:
    Archive(pathlib.Path(sys.argv[1])).send(Signal.TRACES, request)
except NotDelivered as error:
    print(error)
"""


def test_a_write_that_runs_out_of_space_leaves_the_file_as_it_was(tmp_path):
    pytest.importorskip("resource")
    Archive(tmp_path).send(Signal.TRACES, request("kept"))
    said = subprocess.check_output([sys.executable, "-c", OUT_OF_SPACE, tmp_path], text=True)
    assert said.startswith(f"cannot write {tmp_path / 'traces.jsonl'}: ")
    assert names((tmp_path / "traces.jsonl").read_bytes().splitlines()) == ["kept"]


def test_a_file_in_place_of_the_folder_is_named(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(NotDelivered, match="out is not a folder"):
        Archive(tmp_path / "out").send(Signal.TRACES, request("a"))
