"""Which files a recipe reads, for training and for new samples, and what of them it keeps."""

import pandas as pd
import pytest

import kmm
from invented_cohorts import small_recipe, visits
from kmm.base import registry
from kmm.model import sourcing


def test_a_folder_given_as_data_replaces_an_absolute_path(tmp_path):
    for name, count in (("old", 40), ("new", 10)):
        (tmp_path / name).mkdir()
        visits(count).to_csv(tmp_path / name / "visits.csv", index=False)
    assert len(kmm.cohort(small_recipe(data__samples=tmp_path / "old" / "visits.csv"), tmp_path / "new")) == 10


@pytest.mark.parametrize("folder", ["data", "elsewhere"])
def test_new_samples_find_their_long_files(tmp_path, folder):
    (tmp_path / folder).mkdir()
    visits(10).drop(columns="note").to_csv(tmp_path / folder / "new.csv", index=False)
    pd.DataFrame({"visit": ["v00001"] * 2, "note": "chest"}).to_csv(tmp_path / folder / "notes.csv", index=False)
    recipe = small_recipe(data__samples="data/visits.csv", inputs__note__file="data/notes.csv")
    assert sourcing.read_new(recipe, tmp_path / folder / "new.csv", "predict").inputs["note"].lengths.sum() == 2


@pytest.mark.parametrize("patient", ["patient", None])
def test_without_ids_the_order_of_rows_still_changes_nothing(patient):
    recipe = sourcing.located(small_recipe(data__id=None, data__patient=patient), None)
    ordered = []
    for data in (visits(), visits().sample(frac=1, random_state=0)):
        ordered.append(data["visit"].take(sourcing.canonical_order(recipe, sourcing.read(recipe, data))).tolist())
    assert ordered[0] == ordered[1]


def test_patients_excluded_by_name_are_named_nowhere():
    recipe = small_recipe(data__exclude={"Patient": ["p00003"], "ward": ["east"]})
    flow = dict(kmm.cohort(recipe, visits()).flow)
    assert flow["Patient is one of the 1 that the recipe lists"] == 2
    assert sourcing.portable(recipe).to_dict()["data"]["exclude"] == {"ward": ["east"]}


def test_the_cohort_never_replaces_a_users_file(tmp_path):
    visits(20).to_csv(tmp_path / "samples.csv", index=False)
    with pytest.raises(kmm.KmmError, match="not an earlier result"):
        kmm.cohort(small_recipe(), tmp_path / "samples.csv", tmp_path)
    assert len(pd.read_csv(tmp_path / "samples.csv").columns) > 3


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"evaluate__baselines": ["cox"]}, "cox does not suit"),
        ({"evaluate__subsets": ["ward"]}, "should hold 0 and 1"),
        ({"graph": {"features": ["copy"]}}, "graph.features.*copy"),
        ({"evaluate__split": "lopsided"}, "one class only.*validation"),
    ],
)
def test_validate_finds_what_would_fail_or_leak_later(changes, expected):
    data = visits().assign(copy=lambda frame: frame["event"])
    spared = (data.groupby("patient")["event"].transform("max") == 0) & (data["side"] == "train") & (data.index < 100)
    with pytest.raises(kmm.KmmError, match=expected):
        kmm.validate(small_recipe(**changes), data.assign(lopsided=data["side"].mask(spared, "validation")))


def test_another_packages_source_says_itself_which_settings_name_patients(monkeypatch):
    monkeypatch.setattr(registry, "_classes", dict(registry._classes))

    @kmm.register("registry")
    class Registry(kmm.Source):
        def __init__(self, withdrawn: list[str], id: str, exclude: list[str]) -> None:
            pass

        @staticmethod
        def may_name_patients(settings):
            return bool(settings["withdrawn"])

        @staticmethod
        def without_patients(settings):
            return {**settings, "withdrawn": []}

    data = {"source": "registry", "withdrawn": ["p7"], "id": "nr", "exclude": ["drafts"]}
    recipe = kmm.Recipe.from_dict(small_recipe().to_dict() | {"data": data})
    saved = sourcing.as_saved(recipe)
    assert saved.to_dict()["data"] == data | {"withdrawn": []}
    assert (sourcing.may_name_patients(recipe), sourcing.may_name_patients(saved)) == (True, False)


def test_a_sources_file_lies_beside_the_recipe_that_names_it(tmp_path):
    small_recipe(data__samples="visits.csv").save(tmp_path / "base.yaml")
    child = tmp_path / "child"
    child.mkdir()
    for name in ("more.csv", "ward"):
        (child / name).touch()
    (child / "recipe.yaml").write_text(
        "extends: ../base.yaml\ndata: {join: more.csv, time: ward, exclude: {scan: [more.csv]}}\n"
        "variants: {a: {}, b: {data: {join: more.csv}}}"
    )
    recipe = kmm.Recipe.load(child / "recipe.yaml")
    for data in (recipe.data, recipe.variant("b").data):
        assert (data["join"], data["time"]) == (str(child / "more.csv"), "ward")
        assert (data["exclude"], data["folder"]) == ({"scan": ("more.csv",)}, str(tmp_path))
