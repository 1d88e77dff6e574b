"""Requests a second of `kmm serve`, from eight clients that each send one patient at a time. Usage: serving.py [MODEL]

The model has the defaults, and is trained on the SMART extract's 27 columns with their real gaps. To save the training,
give the folder of an earlier run of it. Each client keeps its connection, and goes through all the patients from its
own start for ten seconds. Every answer is compared with `Model.predict` on the file.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pandas as pd
from harness import KMM, real_data

import kmm

SECONDS, TOLERANCE = 10, 1e-5


def trained(file, folder):
    columns = list(pd.read_csv(file).columns.difference(["EVENT", "TEVENT"], sort=False))
    recipe = kmm.Recipe(
        outcome={"column": "EVENT"},
        inputs={"clinical": kmm.Table(columns=columns, categories=["SEX", "ALBUMIN", "SMOKING", "ALCOHOL"])},
        evaluate=kmm.Evaluate(holdout=0.2, baselines=False, explain=False),
    )
    kmm.run(recipe, file, folder)
    return folder


def client(port, bodies, row, until):
    """Return each request's patient, seconds, status and answer."""
    replies = []
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        while (start := time.perf_counter()) < until:
            row = (row + 1) % len(bodies)
            connection.request("POST", "/predict", bodies[row], {"Content-Type": "application/json"})
            response = connection.getresponse()
            answer = response.read()
            replies.append((row, time.perf_counter() - start, response.status, answer))
    return replies


def cpu_seconds(process):
    ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def load(server, port, bodies, expected, clients, seconds):
    start, cpu = time.perf_counter(), cpu_seconds(server)
    with ThreadPoolExecutor(clients) as threads:
        firsts = np.arange(clients) * len(bodies) // clients
        parts = threads.map(lambda row: client(port, bodies, row, start + seconds), firsts)
        replies = [reply for part in parts for reply in part]
    rate, cpu = len(replies) / (time.perf_counter() - start), cpu_seconds(server) - cpu
    wrong, furthest = 0, 0.0
    for row, _, status, answer in replies:
        [prediction] = json.loads(answer)["predictions"] if status == 200 else [{"risk": np.inf, "flags": ""}]
        distance = abs(prediction["risk"] - expected["risk"][row])
        furthest = max(furthest, distance)
        wrong += not (distance <= TOLERANCE and prediction["flags"] == expected["flags"][row])
    median, slow = 1e3 * np.percentile([reply[1] for reply in replies], [50, 99])
    return (
        f"{clients} at once: {rate:.0f} requests a second, {wrong} of {len(replies)} wrong (furthest {furthest:.1e}); "
        f"median {median:.0f} ms, 99% {slow:.0f} ms; {1e3 * cpu / len(replies):.1f} ms of the server's CPU each"
    )


def main(model, file):
    expected = kmm.load(model).predict(file)
    samples = json.loads(pd.read_csv(file).to_json(orient="records", double_precision=15))
    bodies = [json.dumps({"samples": [sample]}).encode() for sample in samples]
    with subprocess.Popen([*KMM, "serve", str(model), "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(server.stdout.readline().partition("127.0.0.1:")[2].partition("/")[0])
            load(server, port, bodies, expected, 8, 1)
            print(load(server, port, bodies, expected, 8, SECONDS))
            print(load(server, port, bodies, expected, 1, 2))
        finally:
            server.terminate()


if __name__ == "__main__":
    smart = real_data() / "smart" / "smarto.csv"
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1] if sys.argv[1:] else trained(smart, Path(scratch) / "run"), smart)
