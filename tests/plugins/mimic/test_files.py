import gzip
import random
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import kmm
from kmm_mimic.database import Database

ALL = {"ehr": kmm.Events(last=9), "films": kmm.Image(), "notes": kmm.Text()}


@pytest.fixture
def hospital(hospital):
    for stay in (101, 201):
        hospital.stay(stay)
        hospital.diagnoses(stay, 10, "I10", "E119")
        hospital.note(stay, f"Summary {stay}")
        for day in ("03-02", "03-03"):
            hospital.lab(stay, day, comments="A SECRET")
            hospital.drug(stay, day, f"Drug {stay}")
            hospital.film(stay, f"{stay}-{day}", day)
    hospital.write()
    return hospital


@pytest.fixture
def queried(monkeypatch, tmp_path):
    """The tables that have been read since this list was last cleared, starting from an empty cache."""
    monkeypatch.setenv("KMM_CACHE", str(tmp_path / "cache"))
    tables, connect = [], Database._connected
    monkeypatch.setattr(Database, "_connected", lambda self, *args: tables.append(args[0]) or connect(self, *args))
    return tables


def assert_same(cohort, other):
    pd.testing.assert_frame_equal(cohort.attributes, other.attributes)
    for name in ("ehr", "notes"):
        pd.testing.assert_frame_equal(cohort.inputs[name].frame, other.inputs[name].frame)
    assert cohort.inputs["films"].frame["path"].str[-13:].equals(other.inputs["films"].frame["path"].str[-13:])


def test_version_1_unpacked_and_shuffled_in_an_odd_folder(hospital, tmp_path):
    expected = hospital.read(ALL)
    hospital.folder = hospital.folder.rename(tmp_path / "it's [1]* flag=normal")
    (hospital.folder / "core").mkdir()
    for table in hospital.rows:
        (hospital.folder / f"{table}.csv.gz").unlink(missing_ok=True)
        if table != "hosp/admissions":
            random.Random(0).shuffle(hospital.rows[table])
        frame = hospital.frame(table).rename(columns={"race": "ethnicity"}).iloc[:, ::-1]
        name = table.replace("hosp", "core") if table.endswith(("admissions", "patients")) else table
        frame.to_csv(hospital.folder / f"{name}.csv", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    assert_same(hospital.read(ALL, write=False), expected)


@pytest.mark.parametrize(
    "homes",
    [
        ("mimiciv/3.1", "mimic-iv-note/2.2", "mimic-cxr-jpg/2.1.0"),
        tuple(f"physionet.org/files/{home}" for home in ("mimiciv/2.2", "mimic-iv-note/2.2", "mimic-cxr-jpg/2.0.0")),
        ("mimic-iv-3.1", "mimic-iv-note-deidentified-free-text-clinical-notes-2.2", "MIMIC-CXR-JPG"),
        ("", "../texts", "images"),
    ],
)
def test_download_folders(hospital, homes):
    expected = hospital.read(ALL)
    for home, names in zip(homes, (["hosp"], ["note"], ["files", "mimic-cxr-2.0.0-metadata.csv.gz"]), strict=True):
        (hospital.folder / home).mkdir(parents=True, exist_ok=True)
        for name in names:
            (hospital.folder / name).rename(hospital.folder / home / name)
    settings = {} if homes[0] else {"notes": homes[1], "films": homes[2]}
    assert_same(hospital.read(ALL, write=False, **settings), expected)


def test_two_releases_are_not_chosen_between(hospital):
    for release in ("2.2", "3.1"):
        shutil.copytree(hospital.folder / "hosp", hospital.folder / "mimiciv" / release / "hosp")
    shutil.rmtree(hospital.folder / "hosp")
    with pytest.raises(kmm.KmmError, match=r"several copies of MIMIC-IV: .*2\.2, .*3\.1"):
        hospital.read(write=False)


def test_all_missing_files_are_named_at_once(hospital):
    names = ["hosp/labevents", "hosp/patients", "note/discharge", "mimic-cxr-2.0.0-metadata"]
    for name in names:
        (hospital.folder / f"{name}.csv.gz").unlink()
    with pytest.raises(kmm.KmmError) as raised:
        hospital.read(ALL, write=False, drug_map="classes.csv")
    for words in (*names, "classes.csv", "content/mimiciv/", "content/mimic-iv-note/", "content/mimic-cxr-jpg/"):
        assert words in str(raised.value)


def edited(old, new):
    return lambda rows: gzip.compress(rows.replace(old, new))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda rows: gzip.compress(rows)[:30], "is cut short or damaged"),
        (lambda rows: gzip.compress(rows + rows.split(b"\n", 1)[1] * 5000)[:-200], "is cut short or damaged"),
        (lambda rows: b"<html>Please log in</html>", "is cut short or damaged"),
        (lambda rows: b"", "needs exactly one column with each of these names: subject_id, hadm_id"),
        (lambda rows: gzip.compress(rows[:-20]), "row 5: this is not a row"),
        (edited(b"storetime", b"stored"), "names: storetime"),
        (edited(b"2150-03-03 00:00:00,,", b"SECRET,,"), "row 3, column 'storetime': this should be a time"),
    ],
)
def test_a_damaged_file_is_named_and_not_quoted(hospital, damage, message):
    path = hospital.folder / "hosp/labevents.csv.gz"
    path.write_bytes(damage(gzip.decompress(path.read_bytes())))
    with pytest.raises(kmm.KmmError, match=f"labevents.csv.gz.*{message}") as raised:
        hospital.read(ALL, write=False)
    assert "SECRET" not in str(raised.value)
    assert raised.value.__cause__ is None


def test_each_change_rereads_only_what_it_affects(hospital, queried, tmp_path):
    first = hospital.read(ALL)
    assert "labevents" in queried
    queried.clear()
    assert_same(hospital.read(ALL), first)
    hospital.read({"notes": kmm.Text()}, days=7, label="published")
    assert not queried

    hospital.rows["note/discharge"][0]["text"] = "Corrected"
    assert hospital.read(ALL).inputs["notes"].frame["text"][0] == "Corrected"
    hospital.drug(101, "03-05", "New")
    assert "drug: new" in hospital.read(ALL).inputs["ehr"].frame["code"].tolist()
    assert queried == ["discharge", "prescriptions"]
    assert not list((tmp_path / "cache").rglob("spill"))


PEAKS = """
import gzip, pathlib, re, sys, kmm
from kmm.toolkit.sources import Request
from kmm_mimic.source import MimicIV

folder = pathlib.Path(sys.argv[1])
strangers = gzip.compress(b"19999999,,1,2150-03-02 00:00:00,2150-03-02 00:00:00,150,150,,abnormal,High\\n" * 100_000)
for copies in (6, 54):
    with (folder / "hosp/labevents.csv.gz").open("ab") as file:
        file.write(strangers * copies)
    cohort = MimicIV().read(Request(folder, {"ehr": kmm.Events()}))
    print(*cohort.counts.values(), re.search("VmHWM:(.*)kB", pathlib.Path("/proc/self/status").read_text())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_ten_times_the_labs_take_about_the_same_memory(hospital):
    output = subprocess.check_output([sys.executable, "-c", PEAKS, hospital.folder])
    few, small_peak, many, large_peak = map(int, output.split())
    assert (few, many) == (600_000, 6_000_000)
    assert large_peak < 1.5 * small_peak
