"""What stands in for a whole table when one risk is explained."""

import numpy as np
import pandas as pd
import pytest

import kmm


def test_a_table_is_replaced_by_a_patient_without_its_rare_conditions(tmp_path):
    random = np.random.default_rng(0)
    aneurysm = random.random(800) < 0.15
    died = random.random(800) < np.where(aneurysm, 0.9, 0.1)
    patients = pd.DataFrame({"id": range(800), "aneurysm": aneurysm.astype(int), "died": died.astype(int)})
    recipe = kmm.Recipe(
        data={"id": "id"},
        outcome={"column": "died"},
        inputs={"clinical": kmm.Table(columns=["aneurysm"], numbers=["aneurysm"])},
        learners=["lightgbm"],
        evaluate={"holdout": 0.2, "baselines": False, "explain": False},
    )
    model = kmm.run(recipe, patients, tmp_path / "run").model
    for sample in (aneurysm.argmin(), aneurysm.argmax()):
        effects = kmm.explain(model, patients, id=sample).set_index("part")
        assert effects.loc["clinical", "without"] == pytest.approx(0.1, abs=0.05)
