from pathlib import Path

import pytest

import harness
from faulting import SHORT, Site


@pytest.fixture(scope="session")
def earlier(tmp_path_factory):
    """A run that was stored before the fault."""
    return Path(harness.run(tmp_path_factory.mktemp("earlier"), **SHORT).result["path"])


@pytest.fixture
def site(tmp_path, earlier):
    yield (own := Site(tmp_path, earlier))
    own.close()
