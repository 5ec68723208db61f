import json
import sys

import pytest
from msgspec import convert

from otel_observe.model.report import Recommendation, Report
from otel_observe.report.diff import render_diff
from tests.support.cli import report_json, run
from tests.support.shop import git, make_checkout

FILE = "services/billing/AGENTS.md"
LINE = b"- Test with `make test-billing`; `pytest` failed 50 times"
needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="such names and links cannot be made")


@pytest.fixture
def shop(tmp_path):
    return make_checkout(tmp_path)


def patch_of(shop, *files, repo="shop"):
    report = convert(report_json(shop), Report)
    report.hotspots[0].recommendations = [Recommendation("P4", "", file, "Run `make t`.") for file in files]
    return render_diff(report, shop, repo)


@pytest.mark.parametrize(
    ("old", "kept"),
    [
        (None, b""),
        (b"", b""),
        (b"# Notes", b"# Notes\n\n"),
        (b"a\nb\nc\nd\n- e\n", b"a\nb\nc\nd\n- e\n"),
        (b"a\r\nb", b"a\r\nb\r\n\r\n"),
        (b"caf\xe9\x0c\n\n", b"caf\xe9\x0c\n\n"),
        (b"Use make test-billing-old.\n", b"Use make test-billing-old.\n\n"),
    ],
)
def test_git_applies_the_patch_and_a_second_one_is_empty(shop, old, kept):
    path = shop / FILE
    if old is not None:
        path.write_bytes(old)
    patch = run("report", shop, "--format", "diff").stdout_bytes
    assert (path.read_bytes() if path.exists() else None) == old
    git(shop, "apply", data=patch)
    assert path.read_bytes().startswith(kept + LINE)
    assert path.read_bytes().endswith(b".\r\n" if b"\r" in kept else b".\n")
    again = run("report", shop, "--format", "diff")
    assert again.stdout == ""
    assert "already names `make test-billing`" in again.stderr


@needs_posix
def test_one_patch_takes_several_files_with_odd_names(shop):
    folders = ["my app", 'q"uo\\te', "données\t1", "-x", "."]
    for folder in folders:
        (shop / folder).mkdir(exist_ok=True)
    (shop / "my app/AGENTS.md").write_text("- One\n")
    git(shop, "apply", data=patch_of(shop, *(f"{folder}/AGENTS.md" for folder in folders)).data)
    assert all((shop / folder / "AGENTS.md").read_text().endswith("- Run `make t`.\n") for folder in folders)


@pytest.mark.parametrize(
    "file", ["gone/AGENTS.md", "../AGENTS.md", "/AGENTS.md", ".git/AGENTS.md", "services"]
)
def test_a_line_with_no_safe_place_is_left_out_and_said_so(shop, file):
    patch = patch_of(shop, file)
    assert patch.data == b""
    assert [file in line for line in patch.left_out] == [True]


def test_another_repos_line_is_left_out(shop):
    patch = patch_of(shop, FILE, repo="blog")
    assert patch.data == b""
    assert "it is for the repo shop" in patch.left_out[0]


@needs_posix
def test_a_link_is_followed_only_inside_the_repo(shop):
    (shop / "CLAUDE.md").write_text("- One\n")
    (shop / "AGENTS.md").symlink_to("CLAUDE.md")
    (shop / "out").symlink_to(shop.parent)
    patch = patch_of(shop, "AGENTS.md", "out/AGENTS.md")
    git(shop, "apply", data=patch.data)
    assert (shop / "CLAUDE.md").read_text() == "- One\n- Run `make t`.\n"
    assert patch.left_out == ["Left out a line for out/AGENTS.md: a link leads outside the repo."]


def test_the_text_mentions_the_patch_only_when_there_is_one(shop):
    assert "--format diff" in run("report", shop).stdout
    assert "--format diff" not in run("report", shop, "--since", "2026-02-12").stdout


@pytest.mark.parametrize("since", ["2026-01-01", "2031-01-01"])
def test_each_format_prints_one_document_even_with_no_sessions(shop, since):
    def printed(name):
        return run("report", shop, "--since", since, "--format", name).stdout

    assert json.loads(printed("json")) == report_json(shop, "--since", since)
    assert json.loads(printed("sarif"))["version"] == "2.1.0"
    assert printed("html").lower().startswith("<!doctype html")
    assert printed("markdown").startswith("#")


def test_json_and_another_format_exclude_each_other(shop):
    assert "exclude each other" in run("report", shop, "--json", "--format", "html", exit_code=2).stderr
