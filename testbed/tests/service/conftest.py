import pytest

from serving import idle, served


@pytest.fixture
def api(tmp_path, monkeypatch):
    """Its runs are in `tmp_path`."""
    return idle(tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="module")
def client(runs):
    with served(runs) as client:
        yield client
