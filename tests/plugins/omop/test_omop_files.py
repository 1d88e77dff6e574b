"""The same database, as different tools export it."""

import duckdb
import pandas as pd
import pytest

import kmm
from invented_omop import invent, save
from kmm.toolkit.sources import Request
from kmm_omop import Omop

INPUTS = {"e": kmm.Events(), "n": kmm.Text(), "t": kmm.Table(columns=["age", "gender", "discharged_to"])}
TABLES = invent(persons=3)
TABLES["visit_occurrence"]["discharged_to_concept_id"] = 8863


def read(folder, samples=None, **settings):
    return Omop(**settings).read(Request(folder, INPUTS, samples, outcome=("readmitted",)))


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return read(save(tmp_path_factory.mktemp("parquet"), TABLES))


def as_csv(folder):
    for name, rows in TABLES.items():
        rows.to_csv(folder / f"{name}.csv", index=False)


def as_5_3_from_windows(folder):
    for name, rows in TABLES.items():
        rows = rows.rename(columns={"discharged_to_concept_id": "discharge_to_concept_id"}).rename(columns=str.upper)
        options = {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n", "na_rep": "NULL"}
        rows.to_csv(folder / f"{name.upper()}.csv.gz", index=False, **options)


def as_parts_with_a_time_zone(folder):
    for name, rows in TABLES.items():
        zone = "-05:00" if name == "procedure_occurrence" else "Etc/GMT+5"
        times = {column: rows[column].dt.tz_localize(zone) for column in rows.select_dtypes("datetime")}
        save(folder / name, {"part-0": rows.assign(**times)[:2], "part-1": rows.assign(**times)[2:]})


def as_csv_with_offsets(folder):
    for name, rows in TABLES.items():
        rows.to_csv(folder / f"{name}.tsv", sep="\t", index=False, date_format="%Y-%m-%dT%H:%M:%S-05:00")


def as_database(folder, schemas=("cdm",)):
    with duckdb.connect(folder / "it's.duckdb") as database:
        for schema in schemas:
            database.execute(f"CREATE SCHEMA {schema}")
            for name, rows in TABLES.items():
                database.from_df(rows).create(f"{schema}.{name}")
    return folder / "it's.duckdb"


@pytest.mark.parametrize("write", [as_5_3_from_windows, as_parts_with_a_time_zone, as_csv_with_offsets, as_database])
def test_every_form_gives_the_same_cohort(tmp_path, expected, write):
    assert_same(read(tmp_path, write(tmp_path)), expected)


def assert_same(cohort, expected):
    pd.testing.assert_frame_equal(cohort.samples.join(cohort.attributes), expected.samples.join(expected.attributes))
    for name in INPUTS:
        pd.testing.assert_frame_equal(cohort.inputs[name].frame, expected.inputs[name].frame)


def in_utc(zone, endings=("_date", "_datetime")):
    """Return the tables as a program stores them that takes their times to be in `zone`."""
    return {
        name: rows.assign(**{c: rows[c].dt.tz_localize(zone).dt.tz_convert("UTC") for c in rows if c.endswith(endings)})
        for name, rows in TABLES.items()
    }


@pytest.mark.parametrize(
    ("form", "zone", "endings"),
    [
        ("duckdb", "America/New_York", ("_date", "_datetime")),
        ("duckdb", "America/New_York", "_datetime"),
        ("parquet", "Pacific/Auckland", ("_date", "_datetime")),
        ("csv", "Asia/Kolkata", "_datetime"),
    ],
)
def test_local_midnights_in_utc_need_the_zone(tmp_path, expected, form, zone, endings):
    with duckdb.connect(tmp_path / "cdm.duckdb" if form == "duckdb" else ":memory:") as database:
        database.execute("SET TimeZone = 'UTC'")
        for name, rows in in_utc(zone, endings).items():
            database.from_df(rows).create(name)
            if form != "duckdb":
                database.execute(f"COPY {name} TO '{tmp_path / name}.{form}'")
    with pytest.raises(kmm.KmmError, match=r"local midnight.*data\.time_zone"):
        read(tmp_path)
    assert_same(read(tmp_path, time_zone=zone), expected)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_zone_counts_in_every_unit_of_time(tmp_path, expected, unit):
    tables = {
        name: rows.assign(**{c: rows[c].dt.as_unit(unit) for c in rows.select_dtypes("datetimetz")})
        for name, rows in in_utc("Asia/Tokyo").items()
    }
    for place in (save(tmp_path, tables), tables):
        with pytest.raises(kmm.KmmError, match="local midnight"):
            read(place)
        assert_same(read(place, time_zone="Asia/Tokyo"), expected)


def test_a_clock_that_is_utc_is_settled_and_an_unknown_zone_refused(tmp_path, expected):
    cohort = read(save(tmp_path, in_utc("UTC")))
    assert_same(cohort, expected)
    assert cohort.settled["data.time_zone"] == "UTC"
    with pytest.raises(kmm.KmmError, match="no zone 'Amsterdam'"):
        Omop(time_zone="Amsterdam")


@pytest.mark.parametrize(
    ("start", "zone"), [("2020-06-01T00:00:00-04:00", None), ("2020-06-01T04:00:00Z", "America/New_York")]
)
def test_a_given_cohort_goes_by_the_same_clock(tmp_path, start, zone):
    source = Omop(task={"first_event": {"codes": "death"}}, time_zone=zone)
    given = pd.DataFrame({"subject_id": [1], "cohort_start_date": [start]})
    cohort = source.read(Request(save(tmp_path, {"person": TABLES["person"]}), {}, given, purpose="predict"))
    assert cohort.samples["time"].tolist() == [pd.Timestamp("2020-06-01 23:59:59")]


def test_a_given_cohort_in_utc_needs_the_zone(tmp_path):
    given = pd.DataFrame({"subject_id": [1], "cohort_start_date": ["2020-06-01T04:00:00Z"]})
    request = Request(save(tmp_path, {"person": TABLES["person"]}), {}, given, purpose="predict")
    with pytest.raises(kmm.KmmError, match=r"'cohort_start_date'.*data\.time_zone"):
        Omop(task={"first_event": {"codes": "death"}}).read(request)


def test_one_of_several_schemas_must_be_named(tmp_path, expected):
    as_database(tmp_path, ["north", "south"])
    with pytest.raises(kmm.KmmError, match=r"data\.schema"):
        read(tmp_path)
    assert len(read(tmp_path, schema="south")) == len(expected)


@pytest.mark.parametrize(
    ("table", "column", "cell", "cure"),
    [
        ("measurement", "value_as_number", "Mrs Secret", "a number"),
        ("drug_exposure", "drug_exposure_start_date", "01/02/2020", "a date with the year first"),
        ("condition_occurrence", "person_id", "3.58991E+18", "a whole number, with all its digits"),
    ],
)
def test_a_bad_cell_is_placed_but_not_quoted(tmp_path, table, column, cell, cure):
    as_csv(tmp_path)
    rows = TABLES[table].astype({column: str})
    rows.loc[2, column] = cell
    rows.to_csv(tmp_path / f"{table}.csv", index=False)
    with pytest.raises(kmm.KmmError, match=f"{table}.csv, row 4, column '{column}': this should be {cure}") as raised:
        read(tmp_path)
    assert cell not in str(raised.value)


def test_what_is_missing_or_there_twice_is_named(tmp_path):
    with pytest.raises(kmm.KmmError, match=r"has no person\.csv"):
        read(tmp_path)
    save(tmp_path, TABLES | {"person": TABLES["person"].drop(columns="year_of_birth")})
    with pytest.raises(kmm.KmmError, match="no column 'year_of_birth'"):
        read(tmp_path)
    as_csv(tmp_path)
    with pytest.raises(kmm.KmmError, match="more than once"):
        read(tmp_path)


def test_new_data_may_lack_an_input_but_not_a_part_of_one(tmp_path):
    save(tmp_path, {name: rows for name, rows in TABLES.items() if name not in ("note", "measurement")})
    source = Omop(tables=["measurement", "drug_exposure"])
    assert not source.read(Request(tmp_path, {"n": kmm.Text()}, purpose="predict")).inputs["n"].lengths.any()
    with pytest.raises(kmm.KmmError, match=r"no table measurement\. The model was trained with it"):
        source.read(Request(tmp_path, {"e": kmm.Events()}, purpose="predict"))
