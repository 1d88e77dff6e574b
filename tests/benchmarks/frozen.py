"""Frozen encoders on public data, over three seeds, with no tuning. The vectors are computed once, and cached.

python tests/benchmarks/frozen.py ktas [WEIGHTS]        vital signs and a complaint, five folds
python tests/benchmarks/frozen.py milk10k [WEIGHTS]     a photograph and four variables, three folds; each alone too
"""

import sys
import tempfile
from pathlib import Path

from accuracy import SEEDS, scores_of, show
from harness import real_data
from protocols import text_table

import kmm


def three_seeds(title, recipe, table, folder):
    recipe = recipe.override({"evaluate.explain": False})
    recipes = [recipe.override({"train.seed": seed, "evaluate.seed": seed}) for seed in SEEDS]
    show(title, [scores_of(kmm.run(one, table, folder / f"{title}-{one.train.seed}")) for one in recipes])


def ktas(folder, weights="sentence-transformers/all-MiniLM-L6-v2"):
    table = text_table("ktas/data.csv.gz")
    table["urgent"] = (table["KTAS_expert"].astype(int) <= 3).astype(int)
    columns = [column for column in table.loc[:, "Group":"Saturation"] if column != "Chief_complain"]
    complaint = kmm.Text(column="Chief_complain", encode=[{"language_model": {"weights": weights}}])
    inputs = {"clinical": kmm.Table(columns=columns), "complaint": complaint}
    three_seeds("ktas", kmm.Recipe(outcome={"column": "urgent"}, inputs=inputs, evaluate={"folds": 5}), table, folder)


def milk10k(folder, weights="facebook/dinov2-small"):
    table = text_table("milk10k/lesions.csv")
    table["dermoscopy"] = f"{real_data()}/milk10k/" + table["dermoscopy"]
    clinical = {"clinical": kmm.Table(columns=["age_approx", "sex", "skin_tone_class", "site"])}
    photo = {"photo": kmm.Image(column="dermoscopy", encode=[{"vision_model": {"weights": weights}}])}
    for title, inputs in {"both": clinical | photo, "photo": photo, "variables": clinical}.items():
        recipe = kmm.Recipe(data={"id": "lesion_id"}, outcome={"column": "malignant"}, inputs=inputs)
        three_seeds(title, recipe.override({"evaluate.folds": 3}), table, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"ktas": ktas, "milk10k": milk10k}[sys.argv[1]](Path(scratch), *sys.argv[2:])
