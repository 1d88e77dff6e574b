import pandas as pd
import pytest

from kmm.toolkit.sources import Request
from kmm_mimic.source import MimicIV

HEADERS = {
    "hosp/admissions": "subject_id hadm_id admittime dischtime deathtime admission_type discharge_location insurance "
    "race edregtime hospital_expire_flag",
    "hosp/patients": "subject_id gender anchor_age anchor_year anchor_year_group dod",
    "hosp/diagnoses_icd": "subject_id hadm_id seq_num icd_code icd_version",
    "hosp/labevents": "subject_id hadm_id itemid charttime storetime value valuenum valueuom flag comments",
    "hosp/d_labitems": "itemid label fluid",
    "hosp/prescriptions": "subject_id hadm_id starttime drug ndc",
    "note/discharge": "note_id subject_id hadm_id note_type note_seq charttime storetime text",
    "note/radiology": "note_id subject_id hadm_id note_type note_seq charttime storetime text",
    "mimic-cxr-2.0.0-metadata": "dicom_id subject_id study_id ViewPosition StudyDate StudyTime",
}


def moment(time):
    """Spell out `03-01 14:00`, which is in 2150."""
    return time and str(pd.Timestamp(f"2150-{time}"))


class Hospital:
    """A few invented rows in PhysioNet's layout. Stay 1xx belongs to patient 10000001, and so on."""

    def __init__(self, folder):
        self.folder = folder
        self.rows = {table: [] for table in HEADERS}
        self.add("hosp/d_labitems", itemid=1, label="Sodium", fluid="Blood")
        self.add("hosp/d_labitems", itemid=2, label="Glucose", fluid="Blood")

    def add(self, table, stay=None, **cells):
        keys = {"subject_id": 10_000_000 + stay // 100, "hadm_id": stay} if stay else {}
        times = {name: moment(cell) for name, cell in cells.items() if name.endswith("time")}
        self.rows[table].append(keys | cells | times)

    def stay(self, stay, admittime="03-01 14:00", dischtime="03-05 12:00", dod=None, **cells):
        usual = {"admission_type": "URGENT", "discharge_location": "HOME", "race": "WHITE", "hospital_expire_flag": 0}
        self.add("hosp/admissions", stay, admittime=admittime, dischtime=dischtime, **usual | cells)
        if all(row["hadm_id"] // 100 != stay // 100 for row in self.rows["hosp/patients"]):
            self.add("hosp/patients", stay, gender="F", anchor_age=60, anchor_year=2148, dod=dod)

    def diagnoses(self, stay, version, *codes):
        for code in codes:
            self.add("hosp/diagnoses_icd", stay, icd_code=code, icd_version=version)

    def lab(self, stay, charttime, **cells):
        usual = {"itemid": 1, "flag": "abnormal", "storetime": charttime}
        self.add("hosp/labevents", stay, charttime=charttime, **usual | cells)

    def drug(self, stay, starttime, drug="Aspirin", **cells):
        self.add("hosp/prescriptions", stay, starttime=starttime, drug=drug, **cells)

    def note(self, stay, text, storetime="03-05 11:00", note_type="DS", charttime="03-05"):
        note_id = f"{stay}-{note_type}-{len(self.rows['note/discharge'])}"
        cells = {"note_type": note_type, "charttime": charttime, "storetime": storetime, "text": text}
        self.add("note/discharge", stay, note_id=note_id, **cells)
        return note_id

    def report(self, stay, text, charttime, **cells):
        usual = {"note_id": f"RR-{len(self.rows['note/radiology'])}", "note_type": "RR", "storetime": charttime}
        self.add("note/radiology", stay, charttime=charttime, text=text, **usual | cells)

    def film(self, stay, name, date, time=120000, view="AP", study=None):
        study = study or 50_000_000 + len(self.rows["mimic-cxr-2.0.0-metadata"])
        cells = {"ViewPosition": view, "StudyDate": f"2150{date.replace('-', '')}", "StudyTime": time}
        self.add("mimic-cxr-2.0.0-metadata", stay, dicom_id=name, study_id=study, **cells)
        path = self.folder / f"files/p10/p{10_000_000 + stay // 100}/s{study}/{name}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    def frame(self, table):
        return pd.DataFrame(self.rows[table], columns=HEADERS[table].split(), dtype=object)

    def write(self):
        """Write MIMIC-IV, and the notes and films if there are any."""
        for table, rows in self.rows.items():
            if rows or table.startswith("hosp/"):
                path = self.folder / f"{table}.csv.gz"
                path.parent.mkdir(parents=True, exist_ok=True)
                self.frame(table).to_csv(path, index=False, compression={"method": "gzip", "mtime": 0})

    def read(self, inputs=None, *, write=True, purpose="train", attributes=(), outcome=("readmitted",), **settings):
        if write:
            self.write()
        request = Request(self.folder, inputs or {}, attributes=attributes, outcome=outcome, purpose=purpose)
        return MimicIV(**settings).read(request)


@pytest.fixture
def hospital(tmp_path):
    return Hospital(tmp_path / "mimic")
