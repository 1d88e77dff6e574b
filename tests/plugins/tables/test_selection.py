"""Which rows `include` and `exclude` keep."""

import pytest

import kmm
from invented_cohorts import small_recipe, visits
from kmm.model import sourcing

AGE = {"x": kmm.Table(columns=["age"])}
ROWS = (
    "age,seen,ward,back,ok|17,31/12/2019 23:00,A,>30,Y|18,01/01/2020 00:00,b,<30,N|90,31/01/2020 23:30,a,NO,Y"
    "|90.5,01/02/2020 00:00,c,>30,Y|,15/01/2020 08:00,,NO,N"
)


@pytest.mark.parametrize(
    ("data", "kept", "flow"),
    [
        ({"include": {"age": {"min": 18, "max": 90}}}, "12", [1, 1, 1]),
        ({"include": {"age": {"max": 17.5}}}, "0", [1, 3]),
        ({"include": {"seen": {"min": "2020-01-01", "max": "2020-01-31"}}}, "124", [0, 1, 1]),
        ({"include": {"ward": ["a", None]}, "exclude": {"age": 90}}, "04", [2, 1]),
        ({"exclude": {"back": ">30"}}, "124", [2]),
        ({"exclude": {"back": ">90", "ward": "d", "age": 200}}, "01234", [0, 0, 0]),
        ({"exclude": {"seen": "2020-01-31"}}, "0134", [1]),
        ({"exclude": {"ok": False}}, "023", [2]),
    ],
)
def test_each_rule_is_counted_and_spares_new_samples(files, read, data, kept, flow):
    files(samples=ROWS)
    cohort = read(AGE, data)
    assert "".join(cohort.samples["id"]) == kept
    assert [line.samples for line in cohort.flow] == flow
    assert len(read(AGE, data, purpose="predict")) == 5


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"exclude": {"age": ">60"}}, r"data\.exclude\.age: '>60' is taken as a value.*data\.include"),
        ({"exclude": {"age": [17, "18-65"]}}, "'18-65' can match no row.*holds numbers"),
        ({"exclude": {"age": {"min": 60}}}, r"takes no range.*data\.include"),
        ({"exclude": {"seen": "<2020-01-01"}}, "not as a comparison"),
        ({"exclude": {"seen": 2020}}, "holds dates"),
        ({"exclude": {"ward": 1}}, "holds no numbers"),
        ({"exclude": {"ward": True}}, "neither yes nor no"),
        ({"include": {"age": "65+"}}, r"data\.include\.age.*comparison"),
        ({"include": {"age": {"from": 18}}}, "min, max or both"),
        ({"include": {"age": {"min": 90, "max": 18}}}, "Swap"),
        ({"include": {"age": {"min": "adult"}}}, "neither a number nor a date"),
        ({"include": {"seen": {"min": 2020}}}, "holds dates"),
        ({"include": {"ward": {"min": 1}}}, "row 2.*list the values"),
    ],
)
def test_a_rule_that_cannot_mean_what_it_says_is_refused(files, read, data, message):
    files(samples=ROWS)
    with pytest.raises(kmm.KmmError, match=message):
        read(AGE, data)


def test_an_id_on_each_patients_first_row_alone_is_refused(files, read):
    data = {"patient": "who", "exclude": {"who": None}}
    files(samples="who,age|a,1|,2|,3|b,4|,5")
    with pytest.raises(kmm.KmmError, match=r"row 3 \(and 2 more\), column 'who'.*fill it down"):
        read(AGE, data)
    files(samples="who,age|a,1|,2|b,4")
    assert read(AGE, data).flow == (("who is missing", 1),)


def test_a_range_of_dates_is_read_from_yaml_and_included_patients_are_not_saved():
    recipe = small_recipe().override(["data.include={seen: {max: 2020-01-31}, patient: [p00001, p00002]}"])
    cohort = kmm.cohort(kmm.Recipe.from_yaml(recipe.to_yaml()), visits().assign(seen="2020-01-31 10:00"))
    assert set(cohort.samples["patient"]) == {"p00001", "p00002"}
    assert "p0000" not in sourcing.as_saved(recipe).to_yaml() + str(cohort.flow)
