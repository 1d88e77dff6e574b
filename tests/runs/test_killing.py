import random
import time

import kmm
from invented_cohorts import finish, small_recipe, start, visits

# This run is over before a second snapshot would be due.
SAVING_EVERY_EPOCH = "import kmm.network.loop as loop; loop._UNSAVED_SECONDS = 0; import kmm.__main__"


def test_a_run_killed_at_random_moments_ends_with_the_uninterrupted_result(tmp_path):
    visits().to_csv(tmp_path / "visits.csv", index=False)
    recipe = small_recipe(data__samples="visits.csv", train={"epochs": 60, "patience": None}, evaluate={"folds": 2})
    recipe.save(tmp_path / "recipe.yaml")
    whole = kmm.run(tmp_path / "recipe.yaml", out=tmp_path / "whole")

    arguments = ("-c", SAVING_EVERY_EPOCH, "run", "recipe.yaml", "--out", "cut")
    out, rng = tmp_path / "cut", random.Random(0)
    for sign in ("*/fold-0.bag-0.state", "*/final-model.bag-0.state", "results"):
        process = start(*arguments, cwd=tmp_path)
        while process.poll() is None and not any((out / ".progress").glob(sign)):
            time.sleep(0.005)
        time.sleep(rng.uniform(0, 0.15))
        process.kill()
        assert process.wait() == -9, process.stderr.read()
    finish(start(*arguments, cwd=tmp_path))
    assert kmm.Run(out).provenance["resumed_from"]
    for name in ("predictions.csv", "metrics.json", "model.kmm"):
        assert (out / name).read_bytes() == (whole.folder / name).read_bytes()
    assert sorted(path.name for path in out.iterdir()) == sorted(path.name for path in whole.folder.iterdir())
