"""AutoGluon or Ludwig on the table that accuracy.py or everyday.py wrote. It runs in the peer's own environment."""

import json
import os
import sys

import pandas as pd
from sklearn.metrics import roc_auc_score


def autogluon(train, validation, test, columns):
    from autogluon.tabular import TabularPredictor

    predictor = TabularPredictor("label", eval_metric="roc_auc", verbosity=0)
    predictor.fit(train, validation, time_limit=240, presets="medium_quality")
    return predictor.predict_proba(test)[1]


def ludwig(train, validation, test, columns):
    """Its default combiner for three or more inputs takes hours on a CPU, so this uses `concat`."""
    from ludwig.api import LudwigModel

    types = {"numbers": "number", "categories": "category", "text": "text"}
    config = {
        "input_features": [{"name": name, "type": types[kind]} for kind, names in columns.items() for name in names],
        "output_features": [{"name": "label", "type": "binary"}],
        "combiner": {"type": "concat"},
        "trainer": {"batch_size": 128, "eval_batch_size": 1024},
    }
    constant = set(train.columns[train.nunique() < 2])
    config["input_features"] = [found for found in config["input_features"] if found["name"] not in constant]
    model = LudwigModel(config, logging_level=40)
    model.train(training_set=train, validation_set=validation)
    return model.predict(test, batch_size=1024)[0]["label_probabilities_True"]


def autogluon_on_folds():
    """The default preset, which sets its own validation rows aside, on everyday.py's table."""
    from autogluon.tabular import TabularPredictor

    table = pd.read_csv("peer.csv")
    folds, risks = table.pop("fold"), pd.Series(0.0, table.index)
    for fold in folds.unique():
        predictor = TabularPredictor("label", eval_metric="roc_auc", verbosity=0).fit(table[folds != fold])
        risks[folds == fold] = predictor.predict_proba(table[folds == fold])[1]
    print("AutoGluon fitted", *predictor.model_names(), file=sys.stderr)
    return roc_auc_score(table["label"], risks)


def on_sides(rival):
    columns = json.loads(sys.argv[3])
    types = dict.fromkeys(columns["categories"] + columns["text"], str)
    table = pd.read_csv("peer.csv", dtype=types, keep_default_na=False, na_values=[""])
    sides = [table[table["side"] == side].drop(columns="side") for side in ("train", "validation", "test")]
    return roc_auc_score(sides[2]["label"], {"autogluon": autogluon, "ludwig": ludwig}[rival](*sides, columns))


if __name__ == "__main__":
    os.chdir(sys.argv[2])
    print(autogluon_on_folds() if sys.argv[1] == "autogluon-folds" else on_sides(sys.argv[1]))
