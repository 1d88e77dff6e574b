import pytest

from kmm.recipe.creation import create
from kmm.toolkit.sources import Request


@pytest.fixture
def files(tmp_path):
    """Write CSV files whose rows are separated by `|`."""

    def write(**tables):
        for name, rows in tables.items():
            (tmp_path / f"{name}.csv").write_text(rows.replace("|", "\n") + "\n")

    return write


@pytest.fixture
def read(tmp_path):
    """Read `samples.csv` with the source `tables`, whose settings are in `data`."""

    def cohort(inputs, data=(), **request):
        return create({"tables": {"samples": "samples.csv", **dict(data)}}).read(Request(tmp_path, inputs, **request))

    return cohort
