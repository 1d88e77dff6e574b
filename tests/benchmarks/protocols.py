"""The public data sets, each as a table with a `side` column and a recipe that leaves every choice to the defaults."""

import json

import numpy as np
import pandas as pd
from harness import real_data

import kmm

SPLIT = {"evaluate": {"split": "side", "subgroups": []}}


def text_table(path):
    return pd.read_csv(real_data() / path, dtype="string", keep_default_na=False)


def diabetes130(recipe="diabetes130"):
    table = text_table("diabetes130/diabetic_data.csv.gz")
    table["side"] = np.where(table["patient_nbr"].astype(int) % 5 == 0, "test", "train")
    return table, kmm.Recipe.load(recipe).override(SPLIT)


def womens_clothing():
    table = text_table("womens-clothing/reviews.csv.gz").iloc[:, 1:]
    sides = text_table("womens-clothing/splits.csv").astype({"row_id": int}).set_index("row_id")["split"]
    columns = ["Age", "Positive Feedback Count", "Division Name", "Department Name", "Class Name"]
    inputs = {"table": kmm.Table(columns=columns), "review": kmm.Text(column=["Title", "Review Text"])}
    return table.assign(side=sides), kmm.Recipe(outcome={"column": "Recommended IND"}, inputs=inputs, **SPLIT)


def openi():
    table = text_table("openi/indiana_reports.csv")
    table["side"] = np.where(table["uid"].astype(int) % 5 == 0, "test", "train")
    outcome, report = {"column": "Problems", "positive": "normal"}, kmm.Text(column=["findings", "impression"])
    return table, kmm.Recipe(data={"id": "uid"}, outcome=outcome, inputs={"report": report}, **SPLIT)


def tcga_reports():
    columns = ["cancer", "age", "gender", "race", "pathologic_stage", "clinical_stage"]
    columns += ["histological_type", "histological_grade"]
    inputs = {"clinical": kmm.Table(columns=columns), "report": kmm.Text(column="report")}
    outcome = {"kind": "survival", "column": "OS", "time": "OS.time", "horizon": 1096}
    recipe = kmm.Recipe(data={"id": "patient"}, outcome=outcome, inputs=inputs, evaluate={"folds": 3})
    return text_table("tcga-reports/data.csv.gz"), recipe


def clinical_tables():
    """Yield the name, table and recipe of each binary set, with three folds."""
    for entry in json.loads((real_data() / "clinical-tables/index.json").read_bytes()):
        if entry["task"] == "binary":
            table = text_table(f"clinical-tables/{entry['name']}.csv.gz")
            left_out = {entry["outcome"], entry.get("patient"), *entry.get("not_inputs", ())}
            inputs = {"clinical": kmm.Table(columns=[name for name in table if name not in left_out])}
            outcome = {"column": entry["outcome"]}
            data, evaluate = {"patient": entry.get("patient")}, {"folds": 3, "explain": False}
            yield entry["name"], table, kmm.Recipe(data=data, outcome=outcome, inputs=inputs, evaluate=evaluate)


def gusto():
    table = text_table("clinical-tables/gusto.csv.gz")
    inputs = {"clinical": kmm.Table(columns=[name for name in table if name not in ("day30", "regl")])}
    table["side"] = np.where(table.index % 5 == 0, "test", "train")
    return table, kmm.Recipe(outcome={"column": "day30"}, inputs=inputs, **SPLIT)


PROTOCOLS = {
    "diabetes130": diabetes130,
    "diabetes130-history": lambda: diabetes130("diabetes130/history"),
    "womens-clothing": womens_clothing,
    "openi": openi,
    "smart": lambda: (text_table("smart/smarto.csv"), kmm.Recipe.load("smart/extract")),
}
