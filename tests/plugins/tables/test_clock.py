"""Dates that were converted to UTC, where they look like times of day."""

import numpy as np
import pandas as pd
import pytest

import kmm
from invented_meds import frame, save
from kmm.toolkit.sources import Request
from kmm_tables import Meds, Tables

DATA = {"id": "id", "patient": "patient", "time": "seen"}
NOTES = {"n": kmm.Text(file="notes.csv")}
ZONES = ["America/New_York", "Asia/Kolkata", "Pacific/Auckland"]
ASKS = r"column '\w+': the times are in UTC.*data\.time_zone"


def in_utc(zone, *times):
    return pd.to_datetime(list(times), format="ISO8601").tz_localize(zone).tz_convert("UTC")


def write(folder, seen, times):
    pd.DataFrame({"id": 1, "patient": "a", "seen": seen}).to_csv(folder / "samples.csv", index=False)
    pd.DataFrame({"id": 1, "time": times, "text": "note"}).to_csv(folder / "notes.csv", index=False)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("zone", ZONES)
def test_the_zone_is_asked_for_and_gives_the_records_of_a_file_without_zones(tmp_path, read, zone, suffix):
    rng = np.random.default_rng(0)
    # Noon and the afternoon exist on every day, and the year has both changes of the clock.
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 366, 60), "D")
    samples = pd.DataFrame({"id": range(60), "patient": range(60), "seen": days + pd.Timedelta("15:07:00")})
    notes = pd.DataFrame({"id": np.repeat(range(60), 6), "text": [f"note {number}" for number in range(360)]})
    minutes = rng.integers(-1, 2, 360) * 1440 + np.where(rng.random(360) < 0.5, 0, rng.integers(720, 1200, 360))
    notes["time"] = days.repeat(6) + pd.to_timedelta(minutes, "min")
    known = notes["text"][(minutes <= 15 * 60 + 7) & (minutes != 0)]

    samples.assign(seen=in_utc(zone, *samples["seen"])).to_csv(tmp_path / "samples.csv", index=False)
    getattr(notes.assign(time=in_utc(zone, *notes["time"])), f"to_{suffix}")(tmp_path / f"n.{suffix}", index=False)
    inputs = {"n": kmm.Text(file=f"n.{suffix}")}
    for purpose in ("train", "evaluate", "predict"):
        with pytest.raises(kmm.KmmError, match=ASKS):
            read(inputs, DATA, purpose=purpose)
    assert sorted(read(inputs, DATA | {"time_zone": zone}).inputs["n"].frame["text"]) == sorted(known)


@pytest.mark.parametrize("purpose", ["train", "evaluate", "predict"])
@pytest.mark.parametrize("others", ["2024-01-02T17:{:02}Z", "2024-01-02T12:{:02}-05:00"])
@pytest.mark.parametrize("count", [0, 50])
def test_one_date_does_not_count_early_alone_or_among_true_times(tmp_path, read, purpose, others, count):
    write(tmp_path, ["2024-01-03T14:30-05:00"], ["2024-01-03T05:00Z", *map(others.format, range(count))])
    with pytest.raises(kmm.KmmError, match=ASKS):
        read(NOTES, DATA, purpose=purpose)
    for zone, known in (("America/New_York", count), ("UTC", count + 1)):
        assert read(NOTES, DATA | {"time_zone": zone}, purpose=purpose).inputs["n"].lengths.tolist() == [known]


def test_times_of_a_hospital_in_utc_stand_as_written(tmp_path, read):
    seen, data = in_utc("UTC", "2024-01-03 14:30"), DATA | {"time_zone": "UTC"}
    write(tmp_path, seen, pd.date_range("2024-01-02", periods=48, freq="h", tz="UTC"))
    assert read(NOTES, data).inputs["n"].lengths.tolist() == [38]  # 39, less that day's midnight
    write(tmp_path, seen, in_utc("UTC", "2024-01-02 14:00", "2024-01-03 14:00"))
    assert read(NOTES, data, purpose="predict").inputs["n"].lengths.tolist() == [2]
    assert read(NOTES, data).inputs["n"].lengths.tolist() == [2]


def test_plain_dates_in_utc_need_no_zone(tmp_path, read):
    write(tmp_path, ["2024-01-03T14:30Z"], ["2024-01-02T00:00Z", "2024-01-03T00:00Z"])
    assert read(NOTES, DATA).late == {"n": 1}


def test_london_is_asked_in_training_and_not_first_by_a_patient_in_winter(tmp_path, read):
    write(tmp_path, ["2024-01-03T14:30+00:00"], ["2023-07-01T09:00+01:00", "2024-01-03T09:00+00:00"])
    with pytest.raises(kmm.KmmError, match=ASKS):
        read(NOTES, DATA)
    assert read(NOTES, DATA | {"time_zone": "Europe/London"}).inputs["n"].lengths.tolist() == [2]


def test_another_sites_own_clock_outranks_the_models_zone(tmp_path, read):
    write(tmp_path, ["2024-01-03T12:00+09:00"], ["2024-01-02T00:00+09:00", "2024-01-03T00:00+09:00"])
    assert read(NOTES, DATA | {"time_zone": "America/New_York"}, purpose="predict").late == {"n": 1}


def test_a_model_of_the_first_edition_is_not_asked_and_an_unknown_zone_is_refused(tmp_path, read):
    write(tmp_path, in_utc("UTC", "2024-01-03 14:30"), in_utc("UTC", "2024-01-03 14:00"))
    assert read(NOTES, Tables.saved_settings(DATA), purpose="evaluate").inputs["n"].lengths.tolist() == [1]
    with pytest.raises(kmm.KmmError, match="no zone 'Amsterdam'"):
        Tables(time_zone="Amsterdam")


@pytest.mark.parametrize("zone", ZONES)
def test_a_death_is_in_hospital_by_the_hospitals_day(tmp_path, read, zone):
    stays = {
        "id": [1, 2],
        "patient": ["a", "b"],
        "age": [70, 80],
        "in": in_utc(zone, "2024-01-01 08:10", "2024-01-01 08:10"),
        "out": in_utc(zone, "2024-01-05 01:10", "2024-01-05 22:10"),
        "died": in_utc(zone, "2024-01-05", "2024-01-06"),
    }
    pd.DataFrame(stays).to_csv(tmp_path / "samples.csv", index=False)
    columns = {"admitted": "in", "discharged": "out", "died": "died"}
    data = {"id": "id", "patient": "patient", "task": "death_in_hospital", "stays": columns}
    inputs = {"x": kmm.Table(columns=["age"])}
    with pytest.raises(kmm.KmmError, match=ASKS):
        read(inputs, data, outcome=("died",))
    assert read(inputs, data | {"time_zone": zone}, outcome=("died",)).attributes["died"].tolist() == [1, 0]


@pytest.mark.parametrize("zone", ZONES)
def test_a_meds_task_and_its_new_samples_go_by_the_hospitals_clock(tmp_path, zone):
    events = frame(
        [
            (1, "2020-03-01 08:10", "HOSPITAL_ADMISSION"),
            (1, "2020-03-01", "YESTERDAY"),
            (1, "2020-03-02", "TODAY"),
            (1, "2020-03-02 07:40", "BEFORE"),
            (1, "2020-03-02 09:40", "AFTER"),
            (1, "2020-03-04 10:10", "HOSPITAL_DISCHARGE"),
        ]
    )
    save(tmp_path, events.assign(time=in_utc(zone, *events["time"])))
    inputs = {"e": kmm.Events()}
    labels = pd.DataFrame({"subject_id": 1, "prediction_time": in_utc(zone, "2020-03-02 08:10")})
    for request in (
        Request(tmp_path, inputs, outcome=("died",)),
        Request(tmp_path, inputs, samples=labels, purpose="predict"),
    ):
        with pytest.raises(kmm.KmmError, match=r"data\.time_zone"):
            Meds(task="death_in_hospital").read(request)
        cohort = Meds(task="death_in_hospital", time_zone=zone).read(request)
        assert cohort.inputs["e"].frame["code"].tolist() == ["YESTERDAY", "HOSPITAL_ADMISSION", "BEFORE"]
