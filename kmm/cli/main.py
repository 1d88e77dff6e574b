"""The process around a command: its logging, its output and its exit status."""

import logging
import os
import sys
from collections.abc import Sequence

from kmm.base.errors import KmmError
from kmm.cli.arguments import parser


def main(arguments: Sequence[str] | None = None) -> None:
    """A user's mistake ends with status 2 and no traceback."""
    options = parser().parse_args(arguments)
    # Imported here, so that --help and a mistyped option answer at once.
    from kmm.base import process, registry
    from kmm.base.terminal import log
    from kmm.cli import commands
    from kmm.network import backend

    handler = logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        if options.command == "export":  # the converter reads TensorFlow's graphs, whichever backend trained the model
            os.environ["KERAS_BACKEND"] = "tensorflow"
        backend.choose(getattr(options, "backend", None))
        process.quieten_tensorflow()
        for path in getattr(options, "plugin", ()):
            registry.load_file(path)
        print(str(getattr(commands, f"{options.command}_command")(options)).rstrip("\n"), flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (KmmError, OSError) as error:
        for problem in getattr(error, "problems", [error]):
            print(f"kmm: {problem}", file=sys.stderr)
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        print("kmm: interrupted. The same command goes on from where a run stopped.", file=sys.stderr)
        raise SystemExit(130) from None
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
        log.propagate = True
