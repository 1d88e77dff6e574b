"""The server gives what `Model.predict` gives."""

import base64
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import invented_meds
import invented_omop
import invented_outcomes
import kmm
from invented_dicom import dicom
from kmm.serving import batches
from kmm.serving.answers import predicted
from kmm.serving.description import Served
from served_models import MeanLevel, assert_same, nested, quick_model, rows, running


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def with_photos(own, count):
    samples = nested(own.stays[:count], "stay", labs=own.labs, notes=own.notes)
    return [sample | {"stay_file": encoded(own.folder / f"{sample['stay']}.png")} for sample in samples]


def test_a_table_gets_predicts_risks_and_flags(table):
    new = table.samples[:40].copy()
    new.loc[3, "marker"], new.loc[5, "ward"], new.loc[7, "noise"] = 99, "cellar", np.nan
    answered = table.client.predictions(rows(new))
    assert_same(answered, table.model.predict(new))
    assert answered.loc[[3, 5], "flags"].tolist() == ["marker", "ward"]
    assert answered["id"].tolist() == new["visit"].tolist()
    assert answered.loc[7, "missing"] == ["noise"]


@pytest.mark.parametrize(
    "change",
    [
        lambda new: new.rename(columns={"marker": "markr"}),
        lambda new: new.assign(marker=new["marker"] + 500),
        lambda new: new.assign(noise="secret words 7"),
    ],
)
def test_what_predict_refuses_is_refused_in_its_words(table, change):
    new = change(table.samples[:20])
    with pytest.raises(kmm.KmmError) as refusal:
        table.model.predict({"samples": new})
    reply = table.client.post(rows(new))
    assert (reply.status, reply.json["detail"]) == (422, str(refusal.value))
    assert "secret" not in reply.text


def test_no_request_changes_anothers_answer(table, monkeypatch):
    """Usual values are mixed with those that a whole column would read, flag or refuse otherwise than one row."""
    rng, served, sizes = np.random.default_rng(0), Served.of(table.model), []
    cells = {
        "marker": [None, "", "?", "NA", float("nan"), "1.234", "1,5", "1,234", "0.25", "<0.5", "x", 900, True, 10**400],
        "ward": [None, "EAST", " west ", "cellar", 3, "?", "NA", ["east"]],
        "smoker": [True, "1", "yes", 2, 0.5],
        "grade": [2.0, "2", "02", 7, None],
    }
    requests = rows(table.samples[:120])
    for sample in requests[::2]:
        column = rng.choice(list(cells))
        sample[column] = cells[column][rng.integers(len(cells[column]))]

    def alone(sample):
        try:
            return predicted(served, [sample])
        except kmm.KmmError as error:
            return {"detail": str(error)}

    together = batches.Batches._answers
    monkeypatch.setattr(batches.Batches, "_answers", lambda self, own: sizes.append(len(own)) or together(self, own))
    with ThreadPoolExecutor(12) as clients:
        replies = list(clients.map(lambda sample: table.client.post([sample]).json, requests))
    for reply, expected in zip(replies, map(alone, requests), strict=True):
        for prediction in expected.get("predictions", ()):
            prediction["risk"] = pytest.approx(prediction["risk"], abs=1e-7)
        assert reply == expected
    assert max(sizes) > 1


def test_a_rare_level_keeps_its_flag_and_count_in_a_batch(table):
    served, samples = Served.of(table.model), rows(table.samples[:3].assign(ward=["east", "cellar", "attic"]))
    together = batches.Batches(served)
    answers = together._answers([batches._Waiting(own, together.plain_cells(own), None) for own in samples])
    assert [own["predictions"][0]["flags"] for own in answers] == ["", "ward", "ward"]
    assert [own["counts"] for own in answers] == [predicted(served, [own])["counts"] for own in samples]


def test_a_batch_that_looks_like_another_unit_is_answered_row_by_row():
    rng = np.random.default_rng(0)
    samples = pd.DataFrame({"crp": rng.lognormal(2, 1, 400).round(1), "event": rng.integers(2, size=400)})
    model = quick_model(kmm.Recipe(outcome={"column": "event"}, inputs={"x": kmm.Table(columns=["crp"])}), samples)
    high = {"crp": samples["crp"].quantile(0.99)}
    with pytest.raises(kmm.KmmError, match="same unit"):
        model.predict(pd.DataFrame([high] * 12))
    waiting = [batches._Waiting(high, high, None)] * 12
    assert batches.Batches(Served.of(model))._answers(waiting) == [None] * 12


def test_events_notes_and_images_come_in_the_request(multimodal):
    samples = with_photos(multimodal, 6)
    reply = multimodal.client.post(samples).json
    assert_same(pd.DataFrame(reply["predictions"]), multimodal.model.predict(multimodal.folder)[:6])
    assert reply["counts"]["labs: records after the prediction time, withheld"] == 6
    assert_same(multimodal.client.predictions(samples[4:5]), multimodal.model.predict(multimodal.folder)[4:5])


def test_any_input_may_be_absent(multimodal):
    [sample] = rows(multimodal.stays[:1].drop(columns="stay"))
    without_photo = replace(multimodal.model, recipe=multimodal.model.recipe.override({"inputs.photo.column": "none"}))
    assert_same(multimodal.client.predictions([sample]), without_photo.predict({"samples": multimodal.stays[:1]}))


def test_an_image_may_be_dicom_or_a_data_url(multimodal, tmp_path):
    values = np.tile(np.arange(0, 256, 4, dtype=np.uint8), (64, 1))
    values[0, 0] = 255
    Image.fromarray(values).save(tmp_path / "a.png")
    dicom(tmp_path / "a.dcm", values)
    [sample] = with_photos(multimodal, 1)
    files = [f"data:image/png;base64,{encoded(tmp_path / 'a.png')}", encoded(tmp_path / "a.dcm")]
    risks = multimodal.client.predictions([sample | {"stay_file": file} for file in files] + [sample])["risk"]
    assert risks[0] == pytest.approx(risks[1])
    assert risks[0] != pytest.approx(risks[2])


def test_no_path_is_opened(multimodal):
    [sample], path = with_photos(multimodal, 1), str(multimodal.folder / "s0.png")
    for named in (path, f"file://{path}", base64.b64encode(path.encode()).decode(), path[:-4], 7):
        for column in ("stay_file", "STAY FILE"):
            reply = multimodal.client.post(
                [{key: own for key, own in sample.items() if key != "stay_file"} | {column: named}]
            )
            assert reply.status == 422
            assert str(multimodal.folder) not in reply.text
    assert multimodal.client.post([sample | {"labs": str(multimodal.folder / "labs.csv")}]).status == 422
    assert "Did you mean 'labs'" in multimodal.client.post([sample | {"lab": []}]).text


def test_an_encoder_that_needs_files_is_refused_at_the_start(multimodal, monkeypatch):
    monkeypatch.setattr(MeanLevel, "extract", lambda self, items: map(Image.open, items))
    with pytest.raises(kmm.KmmError, match="only from files"), running(multimodal.model):
        pass


def test_the_explanation_is_explains(multimodal):
    reply = multimodal.client.post(with_photos(multimodal, 1), "/explain").json
    effects, expected = pd.DataFrame(reply["effects"]), kmm.explain(multimodal.model, multimodal.folder, "s0")
    assert effects["part"][: len(expected)].tolist() == expected["part"].tolist()
    np.testing.assert_allclose(effects["effect"][: len(expected)], expected["effect"], atol=1e-6)
    assert set(effects.loc[effects["level"] == "word", "part"]) == set(multimodal.notes["text"][0].split())


def test_a_long_record_is_scored_but_not_explained(multimodal):
    [sample] = with_photos(multimodal, 1)
    sample["notes"][0]["text"] *= 20_000
    assert multimodal.client.post([sample]).status == 200
    assert "too many to explain" in multimodal.client.post([sample], "/explain").text


def test_the_schema_has_the_models_columns_and_an_example_that_works(multimodal):
    operation = multimodal.client.ask("GET", "/openapi.json").json["paths"]["/predict"]["post"]
    content = operation["requestBody"]["content"]["application/json"]
    columns = content["schema"]["properties"]["samples"]["items"]["properties"]
    assert set(columns) == {"stay", "at", "age", "<b>unit</b>", "stay_file", "labs", "notes"}
    assert columns["age"]["type"] == ["number", "null"]
    assert "icu" in columns["<b>unit</b>"]["examples"]
    assert list(columns["labs"]["items"]["properties"]) == ["time", "code", "value"]
    promised = operation["responses"]["200"]["content"]["application/json"]["schema"]["properties"]["predictions"]
    assert list(multimodal.client.predictions(content["example"]["samples"])) == promised["items"]["required"]


@pytest.mark.parametrize("kind", ["turning", "competing", "multiclass", "ordinal", "multilabel", "skewed"])
def test_every_kind_of_outcome(kind):
    samples, recipe, _ = getattr(invented_outcomes, kind)(300)
    model, new = quick_model(recipe, samples), samples[:3]
    with running(model) as client:
        assert_same(client.predictions(rows(new)), model.predict(new))
        assert_same(client.predictions(rows(new[:1])), model.predict(new[:1]))
        effects = client.post(rows(new[:1]), "/explain").json["effects"]
    assert all(title != column for column, title in Served.of(model).titles.items())
    assert list(dict.fromkeys(row["column"] for row in effects)) == model.outcome.prediction_columns


def test_a_patients_samples_share_their_history_and_records():
    rng = np.random.default_rng(0)
    samples = pd.DataFrame(
        {"patient": np.arange(240) // 3, "day": [10, 20, 30] * 80, "x": rng.normal(size=240).round(2)}
    )
    samples["event"] = (samples["x"].shift(fill_value=0) + rng.normal(size=240) > 0).astype(int)
    labs = samples[["patient"]].assign(time=samples["day"] - 1, code="crp", value=samples["event"] + samples["x"])
    inputs = {"own": kmm.Table(columns=["x"], history=2), "labs": kmm.Events()}
    recipe = kmm.Recipe(data={"patient": "patient", "time": "day"}, outcome={"column": "event"}, inputs=inputs)
    model = quick_model(recipe, {"samples": samples, "labs": labs})
    answered = predicted(Served.of(model), nested(samples[:6], "patient", labs=labs))["predictions"]
    assert_same(pd.DataFrame(answered), model.predict({"samples": samples[:6], "labs": labs}))


def test_a_task_gives_each_of_its_times_and_no_sample_is_left_out_unsaid():
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {"person": range(200), "seen": pd.Timestamp("2020-01-01 08:00"), "age": rng.integers(40, 90, 200)}
    )
    strokes = pd.DataFrame({"person": range(0, 200, 3), "code": "stroke", "time": pd.Timestamp("2020-06-01")})
    data = {"id": "person", "task": {"first_event": {"codes": "stroke", "landmarks": [1, 2]}}}
    data["stays"] = {"admitted": "seen", "end": "2023-12-31", "events": {"file": "strokes.csv"}}
    recipe = kmm.Recipe(data=data, outcome={"column": "event"}, inputs={"x": kmm.Table(columns=["age"])})
    model = quick_model(recipe, {"samples": people, "strokes": strokes})
    answered = pd.DataFrame(predicted(Served.of(model), rows(people[:2]))["predictions"])
    assert_same(answered, model.predict({"samples": people[:2]}))
    assert answered["sample"].tolist() == [0, 0, 1, 1]
    assert answered["time"].tolist() == ["2020-01-02T08:00:00", "2020-01-03T08:00:00"] * 2
    earlier = strokes.assign(person=1, time=pd.Timestamp("2019-01-01"))[:1]
    with pytest.raises(kmm.KmmError, match="Sample 2 gets no prediction"):
        predicted(Served.of(model), nested(people[:2], "person", outcome_events=earlier))


def test_a_model_of_meds_takes_a_subjects_events(tmp_path):
    events = invented_meds.invent(persons=60)
    inputs = {"ehr": kmm.Events(), "notes": kmm.Text(), "own": kmm.Table(columns=["GENDER", "MEDS_AGE"])}
    recipe = kmm.Recipe(data={"source": "meds", "task": "readmission"}, outcome={"column": "readmitted"}, inputs=inputs)
    model = quick_model(recipe, {"data": events})
    cohort = model.read(invented_meds.save(tmp_path, events), "predict")
    asked = cohort.samples[:5].assign(
        subject_id=lambda own: own["patient"].astype(int), prediction_time=lambda own: own["time"]
    )
    samples = nested(asked[["subject_id", "prediction_time"]], "subject_id", events=events)
    with running(model) as client:
        assert_same(client.predictions(samples), model.predict(tmp_path)[:5])
        assert client.predictions([samples[0] | {"events": []}]).loc[0, "missing"] == ["GENDER", "MEDS_AGE"]


def test_a_model_of_a_database_is_refused_by_name():
    inputs = {"own": kmm.Table(columns=["age"])}
    recipe = kmm.Recipe(data={"source": "omop"}, outcome={"column": "readmitted"}, inputs=inputs)
    with pytest.raises(kmm.KmmError, match=r"source omop .* cannot be served"):
        kmm.serve(quick_model(recipe, invented_omop.invent(persons=60)), port=0)
