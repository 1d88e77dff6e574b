"""The command line's grammar. Nothing heavy is imported here, so that `kmm --help` is instant."""

from argparse import Action, ArgumentParser
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

OPTIONS: dict[str, dict[str, Any]] = {
    "recipe": {"help": "the YAML file that says what to predict from what, or a name from `kmm list`"},
    "model": {"help": "a model.kmm, or the run folder that holds it"},
    "file": {"help": "a spreadsheet or table, with a row for each patient or stay"},
    "name": {"help": "a name from `kmm list`"},
    "simulator": {"help": "a simulator's name from `kmm list`"},
    "--data": {"metavar": "PATH", "help": "the table of patients, or the folder that holds the data"},
    "--out": {"metavar": "PATH", "help": "where to write the results"},
    "--set": {
        "metavar": "KEY=VALUE",
        "action": "append",
        "default": [],
        "help": "change a recipe's setting; may be repeated",
    },
    "--plugin": {"metavar": "FILE.py", "action": "append", "default": [], "help": "load the plugins in a Python file"},
    "--jobs": {"metavar": "N", "type": int, "help": "how many processes share the fits; by default as many as help"},
    "--scheduler": {"metavar": "ADDRESS", "help": "do the fits on the Dask cluster whose scheduler is there"},
    "--backend": {
        "choices": ("tensorflow", "jax", "torch"),
        "help": "what runs the neural network; tensorflow by default",
    },
    "--devices": {
        "metavar": "N|all|cpu:N",
        "default": 1,
        "help": "how many GPUs to use on each host; cpu:N makes logical CPU devices, for tests",
    },
    "--precision": {
        "choices": ("auto", "float32", "mixed"),
        "default": "auto",
        "help": "of the arithmetic; auto is mixed on GPUs",
    },
    "--coordinator": {"metavar": "HOST:PORT", "help": "for JAX on several hosts: where process 0 listens"},
    "--hosts": {"metavar": "N", "type": int, "help": "for JAX on several hosts: the number of processes"},
    "--host": {"metavar": "I", "type": int, "help": "for JAX on several hosts: this process's number, from 0"},
    "--overwrite": {"action": "store_true", "help": "replace a finished run in the same folder"},
    "--tensorboard": {"metavar": "FOLDER", "help": "log the course of training there, for TensorBoard"},
    "--weights": {
        "metavar": "INPUT=FOLDER",
        "action": "append",
        "default": [],
        "help": "where an input's pretrained weights are on this machine",
    },
    "--id": {"help": "the row's id or, if the recipe names no id column, its number from 0"},
    "--outcome": {
        "metavar": "COLUMN",
        "action": "append",
        "help": "the column to predict; repeat for several yes-or-no outcomes",
    },
    "--kind": {"help": "the kind of outcome: binary, survival, multiclass, ordinal, multilabel or regression"},
    "--order": {
        "metavar": "VALUE",
        "action": "extend",
        "nargs": "+",
        "help": "an ordinal outcome's classes, lowest first",
    },
    "--competing": {
        "metavar": "VALUE",
        "action": "append",
        "help": "a competing event's value in the outcome, or none",
    },
    "--entry": {"metavar": "COLUMN", "help": "the column with the time of a delayed entry, or none"},
    "--patient": {"metavar": "COLUMN", "help": "the column that identifies a patient, or none"},
    "--positive": {"metavar": "VALUE", "action": "append", "help": "the value that is the event; may be repeated"},
    "--follow-up": {"metavar": "COLUMN", "help": "the column with the time to the event or to censoring, or none"},
    "--risk": {"metavar": "COLUMN", "help": "in place of a model, the column that holds a published risk"},
    "--percent": {"action": "store_true", "help": "the published risk runs from 0 to 100"},
    "--horizon": {"metavar": "TIME", "type": float, "help": "the time that the published risk is for"},
    "--encoding": {"metavar": "NAME", "help": "the text file's encoding, such as cp1251"},
    "--patients": {"metavar": "N", "type": int, "help": "how many patients to invent"},
    "--seed": {"metavar": "S", "type": int, "default": 0, "help": "the same seed gives the same files"},
    "--clear": {"action": "store_true", "help": "delete everything in it"},
}


class Command(NamedTuple):
    """A command's help, and the names from `OPTIONS` that it must and may be given. `own` are not shared."""

    summary: str
    required: Sequence[str] = ()
    optional: Sequence[str] = ()
    own: Mapping[str, dict[str, Any]] = {}


_MODEL_OPTIONS = ["--set", "--backend", "--weights", "--plugin"]
PUBLISHED_OPTIONS = [
    "--risk", "--percent", "--outcome", "--positive", "--follow-up", "--horizon", "--competing", "--entry", "--patient",
]  # fmt: skip

COMMANDS = {
    "init": Command(
        "read a table, and print a first recipe for it: what to predict, and from which columns",
        required=["file", "--outcome"],
        optional=[
            "--kind",
            "--positive",
            "--order",
            "--competing",
            "--follow-up",
            "--entry",
            "--patient",
            "--encoding",
        ],
    ),
    "validate": Command(
        "check a recipe and its data for mistakes, leaks and size, without training",
        required=["recipe"],
        optional=["--data", "--set", "--backend", "--plugin"],
    ),
    "run": Command(
        "train and test a recipe's model, and write its report and model card",
        required=["recipe"],
        optional=[
            "--data",
            "--out",
            "--set",
            "--jobs",
            "--scheduler",
            "--backend",
            "--devices",
            "--precision",
            "--overwrite",
            "--tensorboard",
            "--plugin",
            "--coordinator",
            "--hosts",
            "--host",
        ],
    ),
    "predict": Command(
        "write a saved model's predictions for new patients",
        required=["model", "--data", "--out"],
        optional=_MODEL_OPTIONS,
    ),
    "export": Command(
        "write a model file that predicts without Keras or a backend",
        required=["model", "--out"],
        optional=["--set", "--weights", "--plugin"],
    ),
    "embed": Command(
        "write the numbers by which the neural network sums up each row, to a Parquet file",
        required=["model", "--data", "--out"],
        optional=_MODEL_OPTIONS,
    ),
    "evaluate": Command(
        "test a saved model, or a column of published risks, on other patients (external validation)",
        required=["--data"],
        optional=["model", "--out", "--overwrite", *_MODEL_OPTIONS, *PUBLISHED_OPTIONS],
    ),
    "update": Command(
        "recalibrate a saved model at a new site, and write a run folder with the new model",
        required=["model", "--data"],
        optional=["--out", "--overwrite", *_MODEL_OPTIONS],
    ),
    "explain": Command(
        "show what raised and lowered one prediction; --out takes a .csv, or a .html for a page with words and images",
        required=["model", "--data", "--id"],
        optional=["--out", *_MODEL_OPTIONS],
    ),
    "serve": Command(
        "offer a model as a form for one patient, and as JSON at /predict",
        required=["model"],
        optional=_MODEL_OPTIONS,
        own={
            "--port": {"metavar": "P", "type": int, "default": 8000, "help": "8000 by default; 0 takes a free one"},
            "--host": {
                "metavar": "ADDRESS",
                "default": "127.0.0.1",
                "help": "by default this machine alone; any other needs a token in the environment variable KMM_TOKEN",
            },
        },
    ),
    "cohort": Command(
        "select the patients and write out their inputs, without training",
        required=["recipe", "--out"],
        optional=["--data", "--set", "--plugin"],
    ),
    "list": Command("list the recipes and methods that come with kmm", optional=["--plugin"]),
    "show": Command(
        "print a recipe's text or a method's settings",
        required=["name"],
        optional=["--plugin"],
    ),
    "simulate": Command(
        "write invented patients to practise on",
        required=["simulator", "--out"],
        optional=["--patients", "--seed", "--set", "--plugin"],
    ),
    "demo": Command("simulate two small cohorts and run a model on each", optional=["--out", "--backend"]),
    "cache": Command("show the cache, which holds patient data, or clear it", optional=["--clear"]),
}


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any) -> None:
        from importlib.metadata import version

        print(f"kmm {version('kmm')}")
        parser.exit()


def parser() -> ArgumentParser:
    top = ArgumentParser(prog="kmm", description="Multimodal clinical risk prediction from a short recipe.")
    top.add_argument("--version", action=_Version, nargs=0, help="print the version")
    subparsers = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        sentence = f"{command.summary[0].upper()}{command.summary[1:]}."
        subparser = subparsers.add_parser(name, help=command.summary, description=sentence)
        for option in command.required:
            if option.startswith("-"):
                subparser.add_argument(option, required=True, **OPTIONS[option])
            else:
                subparser.add_argument(option, **OPTIONS[option])
        for option in command.optional:
            may_be_absent: dict[str, Any] = {} if option.startswith("-") else {"nargs": "?"}
            subparser.add_argument(option, **OPTIONS[option], **may_be_absent)
        for option, settings in command.own.items():
            subparser.add_argument(option, **settings)
    return top
