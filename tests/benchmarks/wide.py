"""Wide and long tables, as whole processes.

python tests/benchmarks/wide.py against OLD_PYTHON    init and a run on 300 rows of 2,000 columns, in two versions
python tests/benchmarks/wide.py columns [COLUMNS]     the same on 2,000 columns, then on ten times as many
python tests/benchmarks/wide.py rows [ROWS]           predict on 100,000 rows, then on ten times as many

The tables are invented, and a third of their columns have gaps. The runs use the defaults, on a fifth held out.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import compare, measure


def invented_table(rows, columns, seed=0):
    """Most columns are measurements. Of every twenty, one is a category, one a count and one a yes or no."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, columns))
    table = {"id": np.arange(rows), "died": (values[:, 3:8].sum(axis=1) + rng.logistic(size=rows) > 1).astype(int)}
    for place, column in enumerate(values.T):
        if place % 20 == 0:
            name, cells = f"Variant {place}", pd.cut(column, [-9, 0, 1, 9], labels=["AA", "AG", "GG"])
        elif place % 20 == 1:
            name, cells = f"count_{place}", np.exp(column + 3).astype(int)
        elif place % 20 == 2:
            name, cells = f"flag.{place}", (column > 0.5).astype(int)
        else:
            name, cells = f"gene-{place} (log2)", (column + place % 7).round(3 + place % 2)
        table[name] = pd.Series(cells).mask(rng.random(rows) < 0.05) if place % 3 == 0 else cells
    return pd.DataFrame(table)


def init_and_run(folder, python, table):
    folder.mkdir()
    table.to_csv(folder / "table.csv", index=False)
    kmm, recipe, cache = [python, "-P", "-m", "kmm"], folder / "recipe.yaml", str(folder / "cache")
    init = measure([*kmm, "init", folder / "table.csv", "--outcome", "died"], KMM_CACHE=cache)
    recipe.write_text(init.output)
    holdout = ["--set", "evaluate={holdout: 0.2}"]
    return {"init": init, "run": measure([*kmm, "run", recipe, *holdout, "--out", folder / "run"], KMM_CACHE=cache)}


def against(folder, old_python):
    table = invented_table(300, 2000)
    new, old = init_and_run(folder / "new", sys.executable, table), init_and_run(folder / "old", old_python, table)
    for work in new:
        compare(f"{work}, 300 rows of 2,000 columns", new[work], "the other version", old[work])


def columns(folder, count=2000):
    sizes = (int(count), 10 * int(count))
    small, large = (init_and_run(folder / str(size), sys.executable, invented_table(300, size)) for size in sizes)
    for work in small:
        show(f"{work} on {sizes[0]:,} columns", small[work], large[work])


def rows(folder, count=100_000):
    init_and_run(folder / "trained", sys.executable, invented_table(2000, 30))
    timings = []
    for size in (int(count), 10 * int(count)):
        invented_table(size, 30, seed=1).to_csv(folder / "new.csv", index=False)
        data = ["--data", folder / "new.csv", "--out", folder / f"risks-{size}.csv"]
        timings.append(measure([sys.executable, "-m", "kmm", "predict", folder / "trained" / "run", *data]))
    show(f"predict on {int(count):,} rows of 30 columns", *timings)


def show(work, small, large):
    print(f"{work}: {small}\n  ten times as many: {large}\n  {large.cpu / small.cpu:.1f}x the CPU time", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"against": against, "columns": columns, "rows": rows}[sys.argv[1]](Path(scratch), *sys.argv[2:])
