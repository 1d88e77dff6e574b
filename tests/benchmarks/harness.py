"""Runs rivals side by side as whole processes, and prints their times, memory and ratio.

Public data are read from the folder in KMM_TEST_DATA. Each peer needs an environment of its own.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

KMM = [sys.executable, "-m", "kmm"]


@dataclass
class Measured:
    wall: float
    cpu: float
    megabytes: float
    output: str

    @property
    def result(self):
        """The JSON that the process printed on its last line."""
        return json.loads(self.output.strip().splitlines()[-1])

    def __str__(self):
        return f"{self.wall:.1f} s, {self.cpu:.1f} CPU s, {self.megabytes:.0f} MB"


def measure(command, **environment):
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, env=os.environ | environment)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        if status:
            raise SystemExit(f"{command} failed")
        output.seek(0)
        return Measured(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def compare(work, ours, rival, theirs):
    ratio = f"{theirs.wall / ours.wall:.1f}x by the clock, {theirs.cpu / ours.cpu:.1f}x in CPU time"
    print(f"{work}\n  kmm: {ours}\n  {rival}: {theirs}\n  {ratio}", flush=True)


def real_data():
    if "KMM_TEST_DATA" not in os.environ:
        raise SystemExit("Set KMM_TEST_DATA to the folder of public data sets.")
    return Path(os.environ["KMM_TEST_DATA"]).resolve()
