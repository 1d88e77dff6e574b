import numpy as np
import pandas as pd
import pytest

import kmm

DATA = {"id": "id", "patient": "patient", "time": "seen"}
NOON = "id,patient,seen|1,a,2024-01-03 12:00"


def notes(**settings):
    return {"n": kmm.Text(file="notes.csv", **settings)}


def contents(records):
    frame = records.frame
    if records.kind == "vectors":
        frame = frame.assign(row=records.matrix[frame["row"]].tolist())
    return records.offsets.tolist(), frame.to_csv()


def test_events_are_cut_at_each_samples_own_time(files, read):
    files(
        samples=NOON + "|2,a,2024-01-09 12:00|3,b,2024-01-03 12:00",
        labs="patient,time,code,value|a,2024-01-03 12:00,Na,140|a,2024-01-02 23:00,K,|a,2024-01-03 12:01,K,4"
        "|a,,K,9|z,2024-01-01 10:00,K,5",
    )
    cohort = read({"e": kmm.Events(file="labs.csv", last=7)}, DATA)
    assert cohort.inputs["e"].lengths.tolist() == [2, 2, 0]
    np.testing.assert_allclose(cohort.inputs["e"].hours, [13, 0, 144, 144 - 1 / 60])
    rows = cohort.inputs["e"].frame.drop(columns="hours").fillna({"value": -1}).to_numpy().tolist()
    assert rows == [[1, "k", -1], [0, "na", 140], [6, "na", 140], [6, "k", 4]]
    assert cohort.late == {"e": 1}
    assert cohort.counts == {
        "e: rows that belong to no sample": 1,
        "e: records with no time, withheld": 1,
        "e: records before the last 7 days": 1,
    }


def test_a_note_counts_from_when_it_was_stored_and_a_bare_date_from_the_days_end(files, read):
    files(
        samples=NOON,
        notes="id,charted,stored,text|1,2024-01-03 00:00,2024-01-03 18:00,evening|1,2024-01-03,2024-01-03 09:00,morning"
        "|1,2024-01-03 13:00,2024-01-03 08:00,reversed|1,2024-01-02,2024-01-02,yesterday",
    )
    stored = read(notes(time="charted", available="stored"), DATA)
    assert stored.inputs["n"].frame["text"].tolist() == ["yesterday", "morning"]
    assert stored.late == {"n": 2}
    assert [count for what, count in stored.counts.items() if "stored before" in what] == [1]
    assert read(notes(time="charted"), DATA).inputs["n"].frame["text"].tolist() == ["yesterday"]
    allowed = read(notes(time="charted"), DATA | {"same_day": True})
    assert allowed.inputs["n"].frame["text"].tolist() == ["yesterday", "evening", "morning"]
    assert "same_day" in allowed.warnings[0]


@pytest.mark.parametrize(
    ("rows", "settings", "data", "message"),
    [
        ("id,at,text|01,2024-01-01,x", {"time": "at"}, {"id": "id"}, r"data\.time"),
        ("id,at,text|01,2024-01-01,x", {}, DATA, r"dates in 'at'.*inputs\.n\.time"),
        ("id,at,text|01,2024-01-01,x", {"time": "att"}, DATA, "Did you mean 'at'"),
        ("patient,text|a,x", {}, DATA, "joined by patient"),
        ("id,text|01,x", {"last": 1}, DATA, "newest"),
        ("id,at,text|01,5,x", {"time": "at"}, DATA, "plain numbers"),
        ("id,at,text|01,2024-01-01 10:00Z,x", {"time": "at"}, DATA, "time zone"),
        ("id,text|1,x", {}, DATA, "row 2, column 'id'.*leading zeros"),
        ("id,text|9,x", {}, DATA, "no row"),
        ("visit,text|01,x", {}, DATA, "no column 'id'"),
    ],
)
def test_a_long_file_that_could_leak_or_go_astray_is_refused(files, read, rows, settings, data, message):
    files(samples="id,patient,seen|01,a,2024-01-03|02,a,2024-02-03", notes=rows)
    with pytest.raises(kmm.KmmError, match=message):
        read(notes(**settings), data)


def test_films_stay_with_their_sample_and_a_late_one_is_never_looked_for(files, read, tmp_path):
    (tmp_path / "jpg").mkdir()
    (tmp_path / "jpg" / "a.jpg").touch()
    files(samples="id,patient,seen|1,a,48|2,b,48|3,c,48", films="id,hour,path|1,47,a|1,49,late|2,1,|3,48,a")
    inputs = {"f": kmm.Image(file="films.csv", time="hour", pattern="jpg\\{}.jpg")}
    films = read(inputs, DATA).inputs["f"]
    assert films.lengths.tolist() == [1, 0, 1]
    assert set(films.frame["path"]) == {str(tmp_path / "jpg" / "a.jpg")}
    files(films="id,hour,path|1,47,a|2,1,lost")
    with pytest.raises(kmm.KmmError, match=r"row 3, column 'path': there is no image .*lost\.jpg"):
        read(inputs, DATA)


def test_images_resolve_beside_a_file_that_replaces_the_samples(read, tmp_path):
    new = tmp_path / "new"
    new.mkdir()
    (new / "a.png").touch()
    (new / "rows.csv").write_text("path\na.png\n")
    cohort = read({"f": kmm.Image()}, samples=new / "rows.csv", purpose="predict")
    assert cohort.inputs["f"].frame["path"].tolist() == [str(new / "a.png")]


def test_several_columns_make_one_text(files, read):
    files(samples="n,a,b|1,One,Two|2,,Two|3,NA,")
    assert read({"r": kmm.Text(column=["a", "b"])}).inputs["r"].frame["text"].tolist() == ["One\nTwo", "Two"]


def test_vectors_never_take_in_keys_times_or_the_outcome(files, read):
    files(samples="id,seen,y|1,5,0|2,5,1", vectors="id,at,y,f0,f1|1,2,0,3,4|1,1,0,1,2|2,9,1,5,6")
    inputs = {"v": kmm.Vectors(file="vectors.csv", time="at")}
    records = read(inputs, {"id": "id", "time": "seen"}, outcome=("y",)).inputs["v"]
    assert records.matrix[records.frame["row"]].tolist() == [[1, 2], [3, 4]]
    assert (records.lengths.tolist(), records.frame["item"].tolist()) == ([2, 0], [0, 1])


def test_records_without_times_keep_the_files_order(files, read):
    files(samples="id,y|1,0|2,1", long="id,x,word|1,3,c|2,1,a|1,2,b|2,2,b|1,1,a")
    inputs = {
        "vectors": kmm.Vectors(file="long.csv", columns=["x"]),
        "notes": kmm.Text(file="long.csv", column="word"),
        "events": kmm.Events(file="long.csv", code="word"),
    }
    vectors, notes, events = read(inputs, {"id": "id"}).inputs.values()
    assert vectors.matrix[vectors.frame["row"], 0].tolist() == [3, 2, 1, 1, 2]
    assert notes.frame["text"].tolist() == events.frame["code"].tolist() == list("cbaab")


@pytest.mark.parametrize(
    ("rows", "values", "items"),
    [
        ("id,Chunk,x|1,10,1|1,0,9|1,2,5", [9, 5, 1], [0, 0, 0]),
        ("id,chunk,x|1,0,9|1,1,5|1,0,7|1,1,3|1,2,1", [9, 5, 7, 3, 1], [0, 0, 1, 1, 1]),
        ("id,time,chunk,x|1,2,1,1|1,1,1,5|1,2,0,7|1,1,0,9", [9, 5, 7, 1], [0, 0, 1, 1]),
    ],
)
def test_chunks_give_the_order_and_are_no_feature(files, read, rows, values, items):
    files(samples="id,seen|1,5", vectors=rows)
    records = read({"v": kmm.Vectors(file="vectors.csv")}, {"id": "id", "time": "seen"}).inputs["v"]
    assert records.matrix[records.frame["row"]].tolist() == [[value] for value in values]
    assert records.frame["item"].tolist() == items


def test_the_first_edition_reads_vectors_as_its_models_saw_them(files, read):
    files(samples="id,y|1,0", vectors="id,chunk,x|1,0,9|1,1,5")
    records = read({"v": kmm.Vectors(file="vectors.csv")}, {"id": "id", "edition": 1}).inputs["v"]
    assert records.matrix[records.frame["row"]].tolist() == [[1, 5], [0, 9]]


@pytest.mark.parametrize("seed", range(3))
def test_the_future_the_outcome_and_the_order_of_rows_and_columns_change_nothing(read, tmp_path, seed):
    rng = np.random.default_rng(seed)

    def invent(rows):
        frame = pd.DataFrame({"patient": rng.integers(0, 4, rows), "at": rng.integers(0, 12, rows)})
        return frame.assign(x=rng.integers(0, 9, rows), code=rng.choice(list("abc"), rows))

    def first_sample(samples, records):
        records.sample(frac=1, random_state=rng).sample(frac=1, axis=1, random_state=rng).to_parquet(tmp_path / "long")
        long = {"file": "long", "time": "at", "available": "stored", "last": 4}
        inputs = {
            "events": kmm.Events(value="x", **long),
            "text": kmm.Text(column="code", **long),
            "vectors": kmm.Vectors(columns=["x"], **long),
            "history": kmm.Table(columns=["x", "code"], history=3),
        }
        samples = samples.sample(frac=1, random_state=rng).assign(y=rng.integers(0, 2, len(samples)))
        cohort = read(inputs, {"id": "id", "patient": "patient", "time": "at"}, samples=samples, outcome=("y",))
        cohort = cohort.take(np.flatnonzero(cohort.samples["id"] == "0"))
        assert all(records.lengths[0] > 1 for records in cohort.inputs.values())
        return [contents(records) for records in cohort.inputs.values()]

    samples, records = invent(60).rename_axis("id"), invent(300)
    samples.loc[0, ["patient", "at"]] = 0, 6
    records["stored"] = records["at"] + rng.integers(0, 3, 300)
    before = first_sample(samples, records)
    samples.loc[((samples["at"] >= 6) | (samples["patient"] > 0)) & (samples.index > 0), ["x", "code"]] = 99, "z"
    records.loc[(records["stored"] > 6) | (records["patient"] > 0), ["x", "code"]] = 99, "z"
    assert first_sample(samples, records) == before


@pytest.mark.parametrize(("unit", "hours"), [("minutes", 1 / 60), ("hours", 1), ("days", 24), ("years", 8766)])
def test_plain_numbers_count_the_time_unit(files, read, unit, hours):
    files(samples="id,patient,seen|1,a,2880", labs="id,time,code|1,0,Na|1,2879.5,Na|1,2880,K|1,2880.5,K")
    cohort = read({"e": kmm.Events(file="labs.csv")}, DATA | {"time_unit": unit})
    np.testing.assert_allclose(cohort.inputs["e"].hours, np.array([2880, 0.5, 0]) * hours, rtol=1e-6)
    assert cohort.late == {"e": 1}
    if unit == "minutes":
        assert cohort.inputs["e"].frame["day"].tolist() == [2, 1, 0]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kolkata"])
def test_a_date_with_a_zone_counts_from_the_end_of_its_own_day(tmp_path, read, zone, suffix):
    def local(*times):
        return pd.to_datetime(list(times)).tz_localize(zone)

    samples = pd.DataFrame({"id": [1, 2], "patient": ["a", "b"], "seen": local("2024-01-03 20:00", "2024-01-03 00:00")})
    times = local("2024-01-02 00:00", "2024-01-03 00:00", "2024-01-03 19:00", "2024-01-03 21:00")
    rows = pd.DataFrame({"time": times, "text": ["yesterday", "today", "19", "21"]})
    samples.assign(tested=times[1]).to_csv(tmp_path / "samples.csv", index=False)
    getattr(pd.concat([rows.assign(id=1), rows.assign(id=2)]), f"to_{suffix}")(tmp_path / f"n.{suffix}", index=False)
    inputs = {"n": kmm.Text(file=f"n.{suffix}"), "t": kmm.Table(columns=["tested"], dates=["tested"])}
    cohort = read(inputs, DATA)
    assert cohort.inputs["n"].frame["text"].tolist() == ["yesterday", "19", "yesterday"]
    assert cohort.late["t"] == 2
    assert read(inputs, DATA | {"same_day": True}).inputs["n"].lengths.tolist() == [3, 4]
