import pytest


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path.resolve() / "shop"
    (folder / ".git").mkdir(parents=True)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def recording(monkeypatch):
    monkeypatch.setenv("OTEL_OBSERVE_HOOKS", "1")
