import multiprocessing
import os
import signal
import threading
from pathlib import Path

import numpy as np
import pytest

import kmm
from kmm.base.plugin import Plugin
from kmm.features import vector_store as features
from kmm.features.vector_store import extract
from pretrained_references import records


class Numbers(Plugin):
    """Gives each number n in a text the vector (n, factor * n)."""

    plugin_name, width = "numbers", 2

    def __init__(self, weights: str = "here", factor: int = 2, limit: int | None = None):
        self.factor, self.limit, self.sha256, self.seen = factor, limit, "a", []

    def checkpoint(self):
        return {"name": "numbers", "sha256": self.sha256, "corpus": "none"}

    def extract(self, items):
        for item in items:
            self.seen.append(item)
            text = Path(item).read_text() if item.endswith(".png") else item
            yield np.array([[n, self.factor * n] for n in map(float, text.split())], np.float32)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KMM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def per_sample(found, values=None):
    values = found.matrix[found.frame["row"].to_numpy(), 0] if values is None else values
    return [part.tolist() for part in np.split(np.asarray(values), found.offsets[1:-1])]


@pytest.mark.parametrize("cached", [True, False])
def test_each_distinct_note_is_computed_once(cached, cache):
    encoder = Numbers()
    found = extract(encoder, records("text", [["1 2", "3"], [], ["3"]]), cache=cached)
    assert per_sample(found) == [[1, 2, 3], [], [3]]
    assert per_sample(found, found.frame["item"]) == [[0, 0, 1], [], [0]]
    assert sorted(encoder.seen) == ["1 2", "3"]
    assert (found.kind, found.counts) == ("vectors", {})
    assert isinstance(found.matrix, np.memmap) == cache.exists() == cached


@pytest.mark.parametrize("seed", range(5))
def test_the_limit_keeps_the_first_chunks_of_the_newest_notes_and_counts_the_rest(seed, monkeypatch):
    monkeypatch.setattr(features, "_BLOCK", 2000)
    random, limit = np.random.default_rng(seed), seed + 1
    samples = [[random.integers(9, size=random.integers(1, 5)).tolist() for _ in range(n % 7)] for n in range(20)]
    expected, notes_lost, chunks_lost = [], 0, 0
    for notes in samples:
        kept = []
        for note in reversed(notes):
            room = limit - len(kept)
            notes_lost += room == 0
            chunks_lost += len(note[room:]) if room else 0
            kept = note[:room] + kept
        expected.append(kept)
    texts = records("text", [[" ".join(map(str, note)) for note in notes] for notes in samples])
    for cached in (False, True, True):
        found = extract(Numbers(limit=limit), texts, cache=cached)
        assert per_sample(found) == expected
        assert list(found.counts.values()) == [notes_lost, chunks_lost]


@pytest.mark.parametrize("kind", ["text", "image"])
@pytest.mark.parametrize("limit", [None, 3])
def test_no_records_still_give_the_width(kind, limit):
    found = extract(Numbers(limit=limit), records(kind, [[], []]))
    assert (found.matrix.shape, found.lengths.tolist()) == ((0, 2), [0, 0])


def test_a_change_recomputes_what_it_affects_and_no_more():
    def computed(encoder, *notes):
        found = extract(encoder, records("text", [[note] for note in notes]))
        assert found.matrix[found.frame["row"], 1].tolist() == [encoder.factor * int(note) for note in notes]
        return sorted(encoder.seen)

    retrained = Numbers()
    retrained.sha256 = "b"
    assert computed(Numbers(), "1", "2") == ["1", "2"]
    assert computed(Numbers(weights="moved"), "2", "1") == []
    assert computed(Numbers(), "1", "7") == ["7"]
    assert computed(Numbers(factor=3), "1", "2") == computed(retrained, "1", "2") == ["1", "2"]


@pytest.mark.parametrize("many_bytes", [0, 1 << 20])
def test_images_are_known_by_content_and_a_missing_one_is_named(tmp_path, monkeypatch, many_bytes):
    monkeypatch.setattr(features, "_MANY_BYTES", many_bytes)
    paths = [tmp_path / f"{name}.png" for name in "abc"]
    for path, content in zip(paths, "121", strict=True):
        path.write_text(content)
    encoder, films = Numbers(), records("image", [paths])
    assert per_sample(extract(encoder, films)) == per_sample(extract(encoder, films)) == [[1, 2, 1]]
    paths[0].write_text("55")
    assert per_sample(extract(encoder, films)) == [[55, 2, 1]]
    assert len(encoder.seen) == 3
    paths[1].unlink()
    with pytest.raises(kmm.KmmError, match=r"b\.png: No such file"):
        extract(encoder, films)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_killed_run_goes_on_from_its_last_block(monkeypatch, cache):
    monkeypatch.setattr(features, "_BLOCK", 4 * 400)
    notes = records("text", [[n] for n in range(20)])

    def killed_before_the_third_index():
        save = np.save
        encoder = Numbers()
        np.save = lambda *args: save(*args) if len(encoder.seen) < 12 else os.kill(os.getpid(), signal.SIGKILL)
        extract(encoder, notes)

    process = multiprocessing.get_context("fork").Process(target=killed_before_the_third_index)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    with next(cache.rglob("vectors")).open("ab") as file:
        file.write(b"\xff" * 13)
    encoder = Numbers()
    assert per_sample(extract(encoder, notes)) == [[n] for n in range(20)]
    assert len(encoder.seen) == 12
    assert not any(path.stat().st_mode & 0o077 for path in cache.rglob("*"))


def test_runs_share_the_cache(monkeypatch):
    monkeypatch.setattr(features, "_BLOCK", 3 * 400)
    found = {}

    def run(first):
        found[first] = per_sample(extract(Numbers(), records("text", [[n] for n in range(first, first + 30)])))

    runs = [threading.Thread(target=run, args=(first,)) for first in (0, 10, 20)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in runs:
            step(thread)
    assert found == {first: [[n] for n in range(first, first + 30)] for first in (0, 10, 20)}


def test_vectors_that_are_not_finite_are_refused_and_never_cached(cache):
    with pytest.raises(kmm.KmmError, match="not finite"):
        extract(Numbers(), records("text", [["nan"]]))
    assert not list(cache.rglob("block-*"))
