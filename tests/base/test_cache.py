from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import kmm
from kmm.base import cache
from kmm.base.writing import atomic, write_csv


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KMM_CACHE", str(tmp_path / "cache"))


def test_a_half_written_entry_is_never_read_and_a_full_disk_is_named():
    def fail(folder):
        (folder / "half").write_text("ha")
        raise OSError(28, "full")

    with pytest.raises(kmm.KmmError, match="No space left"):
        cache.cached_folder("cohorts", "key", fail)
    entry = cache.cached_folder("cohorts", "key", lambda folder: (folder / "whole").write_text("whole"))
    assert [path.name for path in entry.iterdir()] == ["whole"]
    assert not any(path.stat().st_mode & 0o077 for path in (cache.root(), entry, entry / "whole"))


def test_runs_that_share_the_cache_build_an_entry_once():
    built = []
    with ThreadPoolExecutor(4) as pool:
        entries = set(pool.map(lambda _: cache.cached_folder("cohorts", "key", built.append), range(8)))
    assert len(built) == len(entries) == 1


def test_clearing_leaves_what_is_not_kmms():
    cache.cached_folder("cohorts", "key", lambda folder: (folder / "a").write_text("abc"))
    (cache.root() / "thesis.docx").write_text("mine")
    assert cache.usage()["cohorts"] == 3
    cache.clear()
    assert [path.name for path in cache.root().iterdir()] == ["thesis.docx"]


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(kmm.KmmError), atomic(tmp_path / "a") as scratch:
        scratch.write_text("ne")
        raise OSError(28, "full")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


def test_text_in_csv_is_no_formula(tmp_path):
    write_csv(tmp_path / "a.csv", pd.DataFrame({"=1+1": ["@SUM(A1)", "-2", "-2+3", "007", None], "b": -1.5}))
    assert (tmp_path / "a.csv").read_text().split() == [
        "'=1+1,b", "'@SUM(A1),-1.5", "-2,-1.5", "'-2+3,-1.5", "007,-1.5", ",-1.5",
    ]  # fmt: skip
