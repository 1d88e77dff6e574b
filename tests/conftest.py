import os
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
