import pytest

from tests.support.processor import Processor


@pytest.fixture
def processor(tmp_path):
    with Processor(tmp_path) as running:
        yield running
    assert running.process.returncode == 0
    assert "Traceback" not in running.log
