"""Install the committed kmm from a wheel and from a git URL, and run the tutorial outside the checkout.

Usage: installs.py PYTHON [PYTHON ...], naming each interpreter to try. It needs uv, whose cache spares the downloads.
Each new environment also exports the tutorial's model, and must get the same risks from that.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parents[2]
EXPORT = ["kmm export results --out mace.kmm", "kmm predict mace.kmm --data clinic/patients.csv --out exported.csv"]


def run(*command, cwd=None, **environment):
    process = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)
    if process.returncode:
        raise SystemExit(f"{command} failed:\n{process.stdout}{process.stderr}")
    return process.stdout


def tutorial():
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    blocks = re.findall(r"(?<!<!-- not run -->\n)^```sh\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    return [line for block in blocks for line in block.replace("\\\n", " ").splitlines() if line.startswith("kmm ")]


def try_out(python, source, folder):
    programs = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
    run("uv", "venv", "--python", python, folder / "venv")
    run("uv", "pip", "install", "--python", folder / "venv", source)
    for line in [*tutorial(), *EXPORT]:
        command, _, file = line.partition(" > ")
        program, *arguments = shlex.split(command)
        printed = run(programs / program, *arguments, cwd=folder, KMM_CACHE=str(folder / "cache"), PYTHONPATH="")
        if file:
            (folder / file).write_text(printed, encoding="utf-8")
    difference = (pd.read_csv(folder / "risks.csv")["risk"] - pd.read_csv(folder / "exported.csv")["risk"]).abs().max()
    if not ((folder / "results/report.html").exists() and difference <= 1e-5):
        raise SystemExit(f"{source} on {python}: there is no report, or the export differs by {difference:.1g}.")
    version = run(programs / "python", "--version").strip()
    print(f"{version}, {source}: the tutorial ran; the export differs by {difference:.1g}.", flush=True)


if __name__ == "__main__":
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    with tempfile.TemporaryDirectory() as scratch:
        run("git", "clone", ROOT, clone := Path(scratch, "clone"))
        run("uv", "build", "--wheel", clone)
        [wheel] = clone.glob("dist/*.whl")
        for python in sys.argv[1:]:
            for source in (wheel, f"git+{ROOT.as_uri()}@{commit}"):
                try_out(python, source, Path(tempfile.mkdtemp(dir=scratch)))
