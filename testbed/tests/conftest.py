import os

import pytest
from hypothesis import HealthCheck, settings

from left_out import LeftOut

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_configure(config):
    config.pluginmanager.register(LeftOut(config))


@pytest.fixture(scope="session", autouse=True)
def _own_zone_cache(pytestconfig, worker_id):
    # Runs that share a cache take turns, so each worker has its own.
    os.environ["PQDNS_CACHE"] = str(pytestconfig.cache.mkdir(f"zones-{worker_id}"))
    os.environ.pop("PQDNS_RUNS", None)
