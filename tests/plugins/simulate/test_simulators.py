import pandas as pd
import pytest

from kmm_simulate.mimic import Mimic
from kmm_simulate.smart import Smart


def contents(simulator, folder, patients, seed):
    simulator.write(folder, patients, seed)
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("simulator", [Smart, Mimic])
def test_the_seed_decides_every_byte(simulator, tmp_path):
    first, again, other = (contents(simulator(), tmp_path / str(n), 20, seed) for n, seed in enumerate([1, 1, 2]))
    assert first == again != other


@pytest.mark.parametrize("simulator", [Smart(), Mimic(film_size=32)], ids=["smart", "mimic"])
def test_a_single_patient_can_be_written(simulator, tmp_path):
    for seed in range(5):
        simulator.write(tmp_path / str(seed), 1, seed)
        (table,) = (tmp_path / str(seed)).rglob("patients.csv*")
        assert len(pd.read_csv(table)) == 1
