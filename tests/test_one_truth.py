"""Files, exported OTLP and the processor give the same report, however often and in whatever order data arrives."""

import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.cli import report_json, run
from tests.support.processor import Processor
from tests.support.strategies import sessions


def test_cut_and_whole_copy_give_the_wholes_report_in_either_order(tmp_path):
    numbers = itertools.count()

    @settings(max_examples=60)
    @given(st.data(), st.booleans())
    def check(data, cut_first):
        name = f"case{next(numbers)}"
        folder = tmp_path / name
        whole = data.draw(sessions(name)).write(folder / "whole.jsonl")
        cut = folder / "cut.jsonl"
        cut.write_bytes(whole.read_bytes()[: data.draw(st.integers(0, whole.stat().st_size))])
        order = [cut, whole] if cut_first else [whole, cut]
        for path in order:
            for target in (["--output", folder / "archive"], ["--endpoint", processor.url]):
                run("convert", path, "--repo-name", name, *target, exit_code=None)

        expected = report_json("--trace-dir", whole, "--repo-name", name)
        assert report_json("--trace-dir", folder / "archive") == expected
        assert report_json("--processor", processor.url, "--repo-name", name) == expected
        together = report_json("--trace-dir", order[0], "--trace-dir", order[1], "--repo-name", name)
        assert together | {"problems": []} == expected

    with Processor(tmp_path) as processor:
        check()


def test_real_sessions_give_one_report_after_re_sends_in_reverse(shared, tmp_path):
    corpus = shared / "corpus"
    files = sorted(path for path in corpus.glob("*/**/*") if path.is_file())
    folders = sorted(path for path in corpus.iterdir() if path.is_dir())
    expected = report_json(*(word for folder in folders for word in ("--trace-dir", folder)))
    assert expected["counts"]["commands"] > 1000

    with Processor(tmp_path) as processor:
        for target in (["--output", tmp_path / "archive"], ["--endpoint", processor.url]):
            for path in reversed(files):
                run("convert", path, *target)
            run("convert", *folders, "--resend", *target)
        assert report_json("--processor", processor.url) == expected
    assert report_json("--trace-dir", tmp_path / "archive") == expected


def test_history_outlives_its_transcripts(tmp_path, demo_history):
    transcript = tmp_path / "s.jsonl"
    transcript.write_bytes(min(demo_history.iterdir()).read_bytes())
    expected = report_json("--trace-dir", transcript)
    with Processor(tmp_path) as processor:
        run("convert", transcript, "--endpoint", processor.url)
        transcript.unlink()
        assert report_json("--processor", processor.url) == expected
