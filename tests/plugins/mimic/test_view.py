"""Hindsight is used only where a recipe asks for it, and is then declared."""

import pytest

import kmm
from kmm.recipe.documents import shipped

INPUTS = {"ehr": kmm.Events(), "notes": kmm.Text()}


def test_by_default_nothing_written_after_discharge_is_read(hospital):
    for stay, stored in ((101, "03-05 11:00"), (201, "03-07")):
        hospital.stay(stay)
        hospital.diagnoses(stay, 10, "C7800")
        hospital.note(stay, f"Summary {stay}.", stored)
    default, retrospective = hospital.read(INPUTS), hospital.read(INPUTS, view="retrospective")

    assert default.inputs["notes"].frame["text"].tolist() == ["Summary 101."]
    assert not default.inputs["ehr"].frame["code"].str.startswith("diagnosis").any()
    assert default.warnings == ()

    assert retrospective.inputs["notes"].lengths.tolist() == [1, 1]
    assert retrospective.inputs["ehr"].frame["code"].str.startswith("diagnosis").sum() == 2
    [warning] = retrospective.warnings
    assert "hindsight" in warning and "retrospective" in warning


def test_the_papers_recipes_name_their_view():
    views = {name: kmm.Recipe.load(name).data["view"] for name in shipped() if name.startswith("must")}
    assert views.pop("must/bedside") == "bedside"
    assert set(views.values()) == {"retrospective"}


def test_summaries_that_exist_only_in_hindsight(hospital, caplog):
    for stay, stored in ((101, "03-07"), (201, None)):
        hospital.stay(stay)
        hospital.note(stay, "Went home.", stored)
    with pytest.raises(kmm.KmmError, match=r"inputs\.notes: 2 of the 2 .* withheld.*data\.view: retrospective"):
        hospital.read(INPUTS)
    assert hospital.read(INPUTS, purpose="predict").inputs["notes"].lengths.tolist() == [0, 0]

    hospital.stay(301)
    hospital.note(301, "Went home.")
    assert hospital.read(INPUTS).inputs["notes"].lengths.tolist() == [0, 0, 1]
    assert "2 of the 3 discharge summaries are withheld" in caplog.text


def test_a_resolved_recipe_states_its_view_whatever_the_default(hospital):
    from kmm.runs.checking import check

    for patient in range(1, 41):
        hospital.stay(100 * patient + 1)
        if patient % 2:
            hospital.stay(100 * patient + 2, "03-10", "03-12")
    hospital.write()
    recipe = kmm.Recipe(data={"source": "mimic_iv"}, outcome={"column": "readmitted"}, inputs={"ehr": kmm.Events()})
    assert check(recipe, hospital.folder).recipe.data["view"] == "bedside"
