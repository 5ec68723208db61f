from tests.support.cli import run
from tests.support.receivers import HttpAnswer, HttpReceiver
from tests.support.transcripts import Claude


def test_doctor_says_what_it_found_what_is_new_to_it_and_which_settings_apply(home, tmp_path):
    claude = Claude(cwd=str(tmp_path), version="9.0.1").bash("ls")
    claude.records.append({"type": "novelty"})
    claude.write(home / ".claude/projects/x/a.jsonl")
    Claude("b", "/w/other").bash("ls").write(home / ".claude/projects/y/b.jsonl")
    (tmp_path / ".otel-observe.toml").write_text("depth = 3")
    text = run("doctor", "--repo", tmp_path).stdout
    for expected in (
        f"2 sessions, 1 in {tmp_path.name}",
        "claude-code 9.0.1 is newer than",
        "1 record of unknown type claude-code: novelty",
        str(tmp_path / ".otel-observe.toml"),
        "depth: 3",
        "None is configured",
    ):
        assert expected in text


def test_doctor_asks_a_configured_endpoint_with_empty_requests(monkeypatch):
    with HttpReceiver(HttpAnswer(200, b"<html>")) as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
        assert "v1/traces accepts OTLP" not in run("doctor", exit_code=1).stdout
        assert "v1/traces accepts OTLP" in run("doctor").stdout
    assert receiver.spans() == []


def test_demo_goes_through_a_processor_and_ignores_the_users_endpoint(tmp_path, monkeypatch):
    with HttpReceiver() as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
        result = run("demo", "--page", tmp_path / "report.html")
    assert receiver.requests == []
    for expected in ("synthetic", "claude-code, codex", "make test-orders", "report PATH/TO/REPO"):
        assert expected in result.stdout
    assert "services/orders" in (tmp_path / "report.html").read_text(encoding="utf-8")
