"""The command line's grammar. Nothing heavy is imported here, so that `kmm --help` is instant."""

from argparse import Action, ArgumentParser
from typing import Any

OPTIONS: dict[str, dict[str, Any]] = {
    "recipe": {"help": "a recipe's name (see `kmm list`) or file"},
    "model": {"help": "a model.kmm, or the run folder that holds it"},
    "file": {"help": "a table with one row for each sample"},
    "name": {"help": "a name from `kmm list`"},
    "simulator": {"help": "a simulator's name from `kmm list`"},
    "--data": {"metavar": "PATH", "help": "the folder of the data, or the file of samples"},
    "--out": {"metavar": "PATH", "help": "where to write"},
    "--set": {"metavar": "KEY=VALUE", "action": "append", "default": [], "help": "change a setting; may be repeated"},
    "--plugin": {"metavar": "FILE.py", "action": "append", "default": [], "help": "load the plugins in a Python file"},
    "--backend": {"choices": ("tensorflow", "jax", "torch"), "help": "Keras's backend; tensorflow by default"},
    "--devices": {
        "metavar": "N|all|cpu:N",
        "default": 1,
        "help": "how many GPUs to use on each host; cpu:N makes logical CPU devices, for tests",
    },
    "--precision": {"choices": ("auto", "float32", "mixed"), "default": "auto", "help": "auto is mixed on GPUs"},
    "--coordinator": {"metavar": "HOST:PORT", "help": "for JAX on several hosts: where process 0 listens"},
    "--hosts": {"metavar": "N", "type": int, "help": "for JAX on several hosts: the number of processes"},
    "--host": {"metavar": "I", "type": int, "help": "for JAX on several hosts: this process's number, from 0"},
    "--overwrite": {"action": "store_true", "help": "replace a finished run in the same folder"},
    "--weights": {
        "metavar": "INPUT=FOLDER",
        "action": "append",
        "default": [],
        "help": "where an input's pretrained weights are on this machine",
    },
    "--id": {"help": "the sample's id"},
    "--outcome": {"metavar": "COLUMN", "help": "the column to predict"},
    "--patient": {"metavar": "COLUMN", "help": "the column that identifies a patient, or none"},
    "--positive": {"metavar": "VALUE", "action": "append", "help": "the value that is the event; may be repeated"},
    "--follow-up": {"metavar": "COLUMN", "help": "the column with the time to the event or to censoring, or none"},
    "--encoding": {"metavar": "NAME", "help": "the text file's encoding, such as cp1251"},
    "--patients": {"metavar": "N", "type": int, "help": "how many patients to invent"},
    "--seed": {"metavar": "S", "type": int, "default": 0, "help": "the same seed gives the same files"},
    "--clear": {"action": "store_true", "help": "delete everything in it"},
}
_MODEL = "--set --backend --weights --plugin"

# Each command's help and options. An exclamation mark makes an option required.
COMMANDS = {
    "init": (
        "print a commented starting recipe for a table",
        "file --outcome! --positive --follow-up --patient --encoding",
    ),
    "validate": (
        "report every problem of a recipe and its data, without training",
        "recipe --data --set --backend --plugin",
    ),
    "run": (
        "train and evaluate a recipe or a study",
        "recipe --data --out --set --backend --devices --precision --overwrite --plugin --coordinator --hosts --host",
    ),
    "predict": ("score new samples from raw files", f"model --data! --out! {_MODEL}"),
    "evaluate": ("report on a saved model in an outside cohort", f"model --data! --out --overwrite {_MODEL}"),
    "explain": ("show what one sample's risk rests on", f"model --data! --id! --out {_MODEL}"),
    "cohort": ("build the cohort and its inputs only", "recipe --data --out! --set --plugin"),
    "list": ("list the recipes and plugins", "--plugin"),
    "show": ("print a recipe's text or a plugin's settings", "name --plugin"),
    "simulate": ("write invented data in a real layout", "simulator --out! --patients --seed --set --plugin"),
    "demo": ("simulate two small cohorts and run a model on each", "--out --backend"),
    "cache": ("show the cache, which holds patient data, or clear it", "--clear"),
}


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any) -> None:
        from importlib.metadata import version

        print(f"kmm {version('kmm')}")
        parser.exit()


def parser() -> ArgumentParser:
    top = ArgumentParser(prog="kmm", description="Multimodal clinical risk prediction from a short recipe.")
    top.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, options) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        for option in options.split():
            required: dict[str, Any] = {"required": True} if option.endswith("!") else {}
            command.add_argument(option.rstrip("!"), **OPTIONS[option.rstrip("!")] | required)
    return top
