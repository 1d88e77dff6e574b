"""A run's folder loses none of the user's files, and does not pass for whole when it is not."""

import json
from pathlib import Path

import pytest

import kmm
from kmm.base.writing import write_text
from kmm.runs.workspace import Workspace


def publish(folder, recipe, *names):
    def write(staged):
        for name in names:
            write_text(staged / name, recipe)

    workspace = Workspace(folder, {"recipe": recipe})
    workspace.holds_this_run(overwrite=True)
    with workspace.claimed():
        workspace.publish(write, dict)
    return workspace


def add(folder, *names):
    for name in names:
        write_text(folder / name, "mine")


def content(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != "run.json"]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_overwriting_replaces_the_earlier_results_and_nothing_else(tmp_path):
    publish(tmp_path, "a", "model.kmm", "figures/roc.svg", "figures/worth.svg", "tables/worth.csv")
    mine = ["figures/poster.svg", "figures/drafts/roc.svg", "comparison.csv", "notes.txt"]
    add(tmp_path, *mine)
    publish(tmp_path, "b", "model.kmm", "figures/roc.svg")
    assert content(tmp_path) == dict.fromkeys(mine, "mine") | {"model.kmm": "b", "figures/roc.svg": "b"}
    assert not (tmp_path / "tables").exists() and not (tmp_path / ".progress").exists()


def test_a_users_file_under_the_name_of_a_new_result_is_refused_before_anything_is_replaced(tmp_path):
    earlier = publish(tmp_path, "a", "model.kmm")
    add(tmp_path, "tables/shift.csv")
    with pytest.raises(kmm.KmmError, match=r"already holds tables/shift\.csv"):
        publish(tmp_path, "b", "model.kmm", "tables/shift.csv")
    assert earlier.holds_this_run(overwrite=False)
    assert (tmp_path / "tables/shift.csv").read_text() == "mine"


def test_a_folder_of_the_first_release_lists_no_files_and_still_keeps_the_users(tmp_path):
    (tmp_path / "run.json").write_bytes((Path(__file__).parents[1] / "stored/format-1/run.json").read_bytes())
    mine = ["figures/forest.svg", "tables/table2.csv"]
    add(tmp_path, *mine, "figures/roc.svg", "tables/table1.csv", "model.patient-data.kmm", "model.kmm")
    publish(tmp_path, "b", "model.kmm")
    assert content(tmp_path) == dict.fromkeys(mine, "mine") | {"model.kmm": "b"}


def test_a_list_of_files_cannot_reach_beyond_the_results(tmp_path):
    mine = ["thesis.txt", "run/notes.txt"]
    add(tmp_path, *mine)
    files = dict.fromkeys(["../thesis.txt", "figures/../notes.txt", "notes.txt", str(tmp_path / "thesis.txt")], "")
    write_text(tmp_path / "run/run.json", json.dumps({"identity": {}, "files": files}))
    publish(tmp_path / "run", "b")
    assert content(tmp_path) == dict.fromkeys(mine, "mine")


def test_publishing_that_was_cut_short_is_finished_later(tmp_path, monkeypatch):
    publish(tmp_path, "a", "model.kmm", "figures/worth.svg")
    add(tmp_path, "figures/poster.svg")

    def rename(path, target, original=Path.rename):
        if path.name == "model.kmm":
            raise KeyboardInterrupt
        return original(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", rename)
        publish(tmp_path, "b", "model.kmm", "figures/roc.svg")
    publish(tmp_path, "c", "model.kmm")
    assert content(tmp_path) == {"figures/poster.svg": "mine", "model.kmm": "c"}


@pytest.mark.parametrize("name", ["model.kmm", "predictions.csv", "figures/roc.svg"])
def test_a_run_that_lost_a_result_is_not_finished(name, tmp_path, caplog):
    workspace = publish(tmp_path, "a", "model.kmm", "predictions.csv", "figures/roc.svg")
    (tmp_path / name).unlink()
    assert not workspace.holds_this_run(overwrite=False)
    assert f"has lost {name}" in caplog.text


def test_a_damaged_model_is_lost_but_an_edited_figure_is_not_undone(tmp_path):
    workspace = publish(tmp_path, "a", "model.kmm", "figures/roc.svg")
    add(tmp_path, "figures/roc.svg")
    assert workspace.holds_this_run(overwrite=False)
    (tmp_path / "model.kmm").write_text("")
    with pytest.raises(kmm.KmmError, match=r"lost model\.kmm.*changes to figures/roc\.svg"):
        workspace.holds_this_run(overwrite=False)
    assert not workspace.holds_this_run(overwrite=True)


def test_opening_a_finished_run_leaves_another_runs_progress(tmp_path):
    finished = publish(tmp_path, "a", "model.kmm")
    for recipe in "ab":
        with pytest.raises(KeyboardInterrupt), Workspace(tmp_path, {"recipe": recipe}).claimed() as saved:
            saved.at("fold 0").write({"epoch": 1})
            finished.tidy()
            assert saved.at("fold 0").read()
            raise KeyboardInterrupt
    finished.tidy()
    assert list((tmp_path / ".progress").glob("*/*.state")) == [saved.folder / "fold-0.state"]
