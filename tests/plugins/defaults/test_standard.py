import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import kmm
from invented_networks import tiny_bert
from kmm.runs.checking import check
from kmm.testing.examples import LENGTHS, records
from kmm_defaults.standard import Standard


@pytest.mark.parametrize(
    ("spec", "beside", "fusion", "shortened"),
    [
        ({"kind": "image"}, None, "concat", True),
        ({"kind": "vectors", "encode": ["summary"]}, None, "concat", True),
        ({"kind": "text", "encode": ["bert", "pool"]}, ["bert"], "concat", True),
        ({"kind": "text", "encode": ["pool"]}, None, "concat", False),
        (
            {"kind": "text", "encode": [{"bert": {"weights": ".", "length": 16, "trainable": True}}]},
            None,
            "concat",
            False,
        ),
        ({"kind": "image", "encode": ["densenet", "temporal_transformer"]}, None, "concat", False),
        ({"kind": "vectors"}, ["bilstm"], "concat", False),
        ({"kind": "vectors"}, None, "transformer", False),
    ],
)
def test_vectors_get_unit_length_only_in_a_shallow_network(tmp_path, monkeypatch, spec, beside, fusion, shortened):
    monkeypatch.chdir(tiny_bert(tmp_path))
    inputs = {"x": spec, "other": {"kind": "text", "encode": beside}}
    recipe = kmm.Recipe(outcome={"column": "y"}, inputs=inputs, fusion=fusion)
    ids = pd.DataFrame({"id": np.arange(len(LENGTHS))})
    found = {name: records(inputs[name]["kind"], tmp_path) for name in inputs}
    cohort = kmm.Cohort(ids.assign(patient=ids["id"]).astype("string"), ids, found)
    chosen = Standard().choose(recipe, cohort, kmm.Labels(LENGTHS > 1))["inputs"]["x"]["prepare"]
    assert chosen == ([{"stack": {"unit_length": True}}] if shortened else None)


@pytest.mark.parametrize(("letters", "scale"), [(40, 1), (350, 1), (3500, 0.1), (100_000, 0.05)])
def test_a_longer_text_is_learned_more_slowly_however_many_samples_lack_it(letters, scale):
    recipe = kmm.Recipe(outcome={"column": "y"}, inputs={"note": kmm.Text(column="note")})
    ids = pd.DataFrame({"id": np.arange(9)})
    notes = kmm.Records.of("text", pd.DataFrame({"text": ["a" * (letters // 2)] * 4}), [0, 0, 1, 1], 9)
    cohort = kmm.Cohort(ids.assign(patient=ids["id"]).astype("string"), ids, {"note": notes})
    [step] = Standard().choose(recipe, cohort, kmm.Labels(np.arange(9) > 4))["inputs"]["note"]["encode"]
    assert step["bag"]["scale"] == scale


def test_wide_vectors_of_noise_do_not_drown_a_table(tmp_path):
    random, size = np.random.default_rng(0), 2000
    table = pd.DataFrame({"id": range(size), "marker": random.normal(size=size)})
    table["y"] = (random.random(size) < expit(1.5 * table["marker"])).astype(int)
    table.to_csv(tmp_path / "samples.csv", index=False)
    noise = pd.DataFrame(random.normal(size=(size, 512)).astype(np.float32)).add_prefix("v")
    noise.assign(id=table["id"]).to_parquet(tmp_path / "noise.parquet")
    recipe = kmm.Recipe(
        data={"samples": "samples.csv", "id": "id"},
        outcome={"column": "y"},
        inputs={"table": kmm.Table(columns=["marker"]), "noise": kmm.Vectors(file="noise.parquet")},
        evaluate={"holdout": 0.5, "baselines": False, "explain": False},
    )
    held = kmm.run(recipe, tmp_path, tmp_path / "run").predictions.merge(table, on="id")
    assert roc_auc_score(held["y"], held["risk"]) > roc_auc_score(held["y"], held["marker"]) - 0.03


@pytest.mark.parametrize(
    ("changes", "columns", "pace"),
    [
        ({}, 300, (64, 0.01, 3)),
        ({}, 301, (32, 0.003, 4)),
        ({"train.learning_rate": 0.001}, 2, (32, 0.001, 4)),
        ({"inputs.table.encode": ["mlp"]}, 2, (64, 0.01, 3)),
        ({"fusion": {"concat": {"units": [8]}}}, 2, (64, 0.01, 3)),
        ({"fusion": "transformer"}, 2, (32, 0.003, 4)),
        ({"inputs.note": kmm.Text(column="note")}, 2, (32, 0.003, 2)),
        ({"inputs.note": kmm.Text(column="note", prepare=["words"])}, 2, (32, 0.003, 2)),
    ],
)
def test_ordinary_tables_and_texts_are_hurried_whatever_their_encoder(changes, columns, pace):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, columns))).add_prefix("x")
    recipe = kmm.Recipe(outcome={"column": "y"}, inputs={"table": kmm.Table(columns=list(table))}).override(changes)
    train = check(recipe, table.assign(y=np.arange(60) % 2, note=["fever", "well", "pain"] * 20)).recipe.train
    assert (train.batch_size, train.learning_rate, train.patience) == pace


@pytest.mark.parametrize(("samples", "columns", "width"), [(9, 1000, 4), (9, 1001, 1), (1001, 1001, 4)])
def test_a_table_with_more_columns_than_samples_gets_a_narrow_embedding(samples, columns, width):
    frame, ids = pd.DataFrame(np.zeros((samples, columns))).add_prefix("x"), pd.DataFrame({"id": np.arange(samples)})
    recipe = kmm.Recipe(outcome={"column": "y"}, inputs={"genes": kmm.Table(columns=list(frame))})
    genes = kmm.Records.of("table", frame, np.arange(samples), samples)
    cohort = kmm.Cohort(ids.assign(patient=ids["id"]).astype("string"), ids, {"genes": genes})
    [step] = Standard().choose(recipe, cohort, kmm.Labels(np.arange(samples) > 4))["inputs"]["genes"]["encode"]
    assert step["column_embedding"]["width"] == width
