"""Time `kmm cohort must/ehr` on the MIMIC-IV demo, repeated, against `gzip -dc` and PyHealth.

python tests/benchmarks/cohort.py 100 [--folder DIR] [--pyhealth PYTHON]
"""

import argparse
import csv
import gzip
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from harness import KMM, compare, measure, real_data

REPEATED = ("admissions", "patients", "diagnoses_icd", "labevents", "prescriptions")
HERE = Path(__file__).parent

# The stage alone, without starting Python: what a further variant in a study costs.
STAGE = """
import json, pathlib, sys, time, kmm
from kmm.toolkit.sources import Request
from kmm_mimic.source import MimicIV
request = Request(pathlib.Path(sys.argv[1]), {"ehr": kmm.Events(last=9)}, outcome=("readmitted",))
seconds = []
for _ in range(2):
    start = time.perf_counter()
    MimicIV().read(request)
    seconds.append(time.perf_counter() - start)
print(json.dumps(seconds))
"""


def repeat_demo(folder, times):
    """Write the demo `times` over, each copy's number in front of its ids. The copies' gzip members are joined."""
    import pandas as pd

    demo, hosp = real_data() / "mimic-iv-demo/hosp", folder / "hosp"
    marker = folder / f"repeated-{times}-times"
    if marker.exists():
        return
    hosp.mkdir(parents=True)
    (hosp / "d_labitems.csv.gz").write_bytes((demo / "d_labitems.csv.gz").read_bytes())
    for name in REPEATED:
        table = pd.read_csv(demo / f"{name}.csv.gz", dtype=str, keep_default_na=False, na_values=[""])
        for column in {"subject_id", "hadm_id"} & set(table):
            table[column] = "\x01" + table[column]
        header, rows = table.to_csv(index=False, lineterminator="\n").encode().split(b"\n", 1)

        def member(copy, rows=rows):
            return gzip.compress(rows.replace(b"\x01", b"%d" % (copy + 1)), compresslevel=4)

        with (hosp / f"{name}.csv.gz").open("wb") as file, ThreadPoolExecutor(os.cpu_count()) as pool:
            file.write(gzip.compress(header + b"\n"))
            file.writelines(pool.map(member, range(times)))
    marker.touch()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", type=int, help="copies of the demo; 1000 is the size of the real labevents")
    parser.add_argument("--folder", type=Path, help="keep the copies here, and reuse them")
    parser.add_argument("--pyhealth", metavar="PYTHON", help="the interpreter of an environment with PyHealth 2.1")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        folder = arguments.folder or scratch / "mimic"
        # A child's peak memory starts at its parent's, so this process stays small.
        with ProcessPoolExecutor(1) as builder:
            builder.submit(repeat_demo, folder, arguments.times).result()
        work = f"The demo's cohort, {arguments.times} times"

        files = sorted(folder.glob("hosp/*.gz"))
        unpacking = measure(["sh", "-c", 'gzip -dc "$@" > /dev/null', "sh", *files])
        cold, warm = (
            measure([*KMM, "cohort", "must/ehr", "--data", folder, "--out", scratch / out], KMM_CACHE=f"{name}/cache")
            for out in ("cold", "warm")
        )
        labels = [int(row["label"]) for row in csv.DictReader((scratch / "cold/samples.csv").read_text().splitlines())]
        compare(f"{work}: {len(labels)} stays, {sum(labels)} positive", cold, "gzip -dc", unpacking)
        print(f"  kmm takes {cold.wall / unpacking.wall:.2f} times as long as gzip")
        compare(f"{work}, from the cache", warm, "with an empty cache", cold)
        first, second = measure([sys.executable, "-c", STAGE, folder], KMM_CACHE=f"{name}/stage").result
        print(f"  the cohort stage alone: {first:.2f} s, then {second:.2f} s: {first / second:.0f}x")

        if arguments.pyhealth:
            command = [arguments.pyhealth, HERE / "cohort_pyhealth.py", folder, scratch / "pyhealth"]
            peer = measure(command, LITDATA_DISABLE_VERSION_CHECK="1")
            compare(work, cold, "PyHealth, {stays} stays, {positive} positive".format(**peer.result), peer)


if __name__ == "__main__":
    main()
