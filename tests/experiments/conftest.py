import tempfile

import pytest


@pytest.fixture
def temporary(tmp_path_factory, monkeypatch):
    """Where this test's runs make their folders."""
    folder = tmp_path_factory.mktemp("t")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder
