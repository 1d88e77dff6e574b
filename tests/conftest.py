import os
import random
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["KMM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which are not part of the repository."""
    if not os.environ.get("KMM_TEST_DATA"):
        pytest.skip("KMM_TEST_DATA is not set")
    return Path(os.environ["KMM_TEST_DATA"]).resolve()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """Keras draws a new layer's weights from Python's generator. This seeds it before a test's fixtures too."""
    random.seed(0)


def pytest_addoption(parser):
    parser.addoption("--last-skipped", action="store_true", help="run only the tests that the last run skipped")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--last-skipped"):
        skipped = set(config.cache.get("kmm/skipped", []))
        wanted = {item for item in items if {item.nodeid, item.nodeid.partition("::")[0]} & skipped}
        config.hook.pytest_deselected(items=[item for item in items if item not in wanted])
        items[:] = [item for item in items if item in wanted]


def pytest_terminal_summary(terminalreporter, config):
    if hasattr(config, "cache") and not hasattr(config, "workerinput"):
        config.cache.set("kmm/skipped", [report.nodeid for report in terminalreporter.stats.get("skipped", [])])
