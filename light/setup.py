"""kmm for those who only use exported models: `pip install ./light`.

It has the same code as `pip install .`, and takes everything from the project's pyproject.toml. It leaves out
Keras and what needs it, and adds the libraries of `kmm serve`.
"""

import re
import tomllib
from pathlib import Path

from setuptools import setup

LEFT_OUT = {"keras", "keras-hub", "spektral", "tensorflow", "tf2onnx"}

whole = tomllib.loads(Path("../pyproject.toml").read_text(encoding="utf-8"))
project, layout = whole["project"], whole["tool"]["setuptools"]
kept = [line for line in project["dependencies"] if re.split(r"[^\w-]", line)[0] not in LEFT_OUT]
groups = project["entry-points"] | {"console_scripts": project["scripts"]}

setup(
    name=project["name"],
    version=f"{project['version']}+light",
    description=project["description"],
    license_expression=project["license"],
    python_requires=project["requires-python"],
    install_requires=kept + project["optional-dependencies"].get("serve", []),
    entry_points={group: [f"{name} = {place}" for name, place in named.items()] for group, named in groups.items()},
    packages=layout["packages"],
    package_dir={package: f"../{folder}" for package, folder in layout["package-dir"].items()},
    package_data={"": layout["package-data"]["*"]},
    options={"egg_info": {"egg_base": "."}},
)
