"""A real server on a free port of loopback, and a client for it."""

import json
import socket
import threading
from contextlib import closing, contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

import kmm
from invented_cohorts import fitted
from kmm.model.sourcing import as_saved
from kmm.serving.server import ready_server
from kmm_image.decoding import read_image

JSON = {"Content-Type": "application/json"}


class Reply(NamedTuple):
    status: int
    text: str
    headers: dict

    @property
    def json(self):
        return json.loads(self.text)


class Client(NamedTuple):
    port: int

    def ask(self, method, path, body=None, headers=JSON):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.read().decode(), dict(response.getheaders()))

    def post(self, samples, path="/predict", headers=JSON):
        return self.ask("POST", path, json.dumps({"samples": samples}), headers)

    def predictions(self, samples):
        reply = self.post(samples)
        assert reply.status == 200, reply.text
        return pd.DataFrame(reply.json["predictions"])


@contextmanager
def running(model, token=None):
    server = ready_server(model, "127.0.0.1", token)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        client = Client(listener.getsockname()[1])
        thread.start()
        try:
            client.ask("GET", "/")
            yield client
        finally:
            server.should_exit = True
            thread.join()


def quick_model(recipe, data):
    """A regression, with its recipe as a saved model has it."""
    learner = {"regression": "linear", "survival": "cox"}.get(recipe.outcome["kind"], "logistic")
    evaluate = kmm.Evaluate(holdout=0.2, baselines=False)
    model, _ = fitted(recipe.override({"learners": [learner], "evaluate": None}).override({"evaluate": evaluate}), data)
    return replace(model, recipe=as_saved(model.recipe))


def rows(frame):
    return json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15))


def nested(samples, key, **tables):
    """Return the samples, each with its own rows of the long tables."""
    return [
        sample | {name: rows(table[table[key] == sample[key]].drop(columns=key)) for name, table in tables.items()}
        for sample in rows(samples)
    ]


def assert_same(answered, expected):
    assert answered["flags"].tolist() == expected["flags"].tolist()
    for column in expected.columns.difference(["id", "flags"]):
        np.testing.assert_allclose(answered[column], expected[column], rtol=0, atol=1e-6)


class MeanLevel(kmm.Extractor):
    """An image's mean level."""

    reads, width = "image", 1

    def checkpoint(self):
        return {"name": "mean_level", "sha256": "0", "corpus": "none"}

    def extract(self, items):
        return (np.float32([[np.mean(read_image(path)) / 255]]) for path in items)


def ward(folder, count=160):
    """Write stays with timed labs, notes and a photo named after the stay. Return the model and the tables."""
    rng = np.random.default_rng(0)
    ill, ids = rng.random(count) < 0.4, [f"s{number}" for number in range(count)]
    now = pd.Timestamp("2024-03-01 12:00")
    stays = pd.DataFrame(
        {"stay": ids, "at": now, "age": rng.integers(40, 90, count) + 5 * ill, "died": ill.astype(int)}
    )
    stays["<b>unit</b>"] = rng.choice(["icu", "<img src=x onerror=document.title=1>"], count)
    labs = pd.concat(
        pd.DataFrame({"stay": ids, "time": now - pd.Timedelta(hours=hours), "code": "pulse"}).assign(
            value=rng.normal(80 + 15 * ill, 10).round()
        )
        for hours in (30, 3, -2)
    )
    texts = np.where(ill ^ (rng.random(count) < 0.15), "looks unwell today", "walks and eats today")
    notes = pd.DataFrame({"stay": ids, "time": now - pd.Timedelta(hours=1), "text": texts})
    for name, level in zip(ids, rng.normal(100 + 30 * ill, 20), strict=True):
        Image.new("L", (8, 8), int(level)).save(folder / f"{name}.png")
    for name, table in {"stays": stays, "labs": labs, "notes": notes}.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    recipe = kmm.Recipe(
        name="ward",
        data={"samples": "stays.csv", "id": "stay", "time": "at"},
        outcome={"column": "died"},
        inputs={
            "clinical": kmm.Table(columns=["age", "<b>unit</b>"]),
            "labs": kmm.Events(file="labs.csv"),
            "notes": kmm.Text(file="notes.csv"),
            "photo": kmm.Image(column="stay", pattern="{}.png", encode=["mean_level"]),
        },
    )
    return quick_model(recipe, folder), stays, labs, notes
