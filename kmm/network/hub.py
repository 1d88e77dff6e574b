"""Models on the Hugging Face Hub. Nothing else in kmm contacts another machine unasked."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from kmm.base.errors import KmmError
from kmm.base.terminal import log
from kmm.base.writing import atomic

_SECONDS_TO_ANSWER = 10


class Unreachable(KmmError):
    """The Hub gave no answer."""


class WeightsName(NamedTuple):
    """A `weights` setting: `NAME`, `NAME@REVISION` or, from a saved model, `NAME@REVISION?FILE,FILE`."""

    name: str
    revision: str = ""
    files: Sequence[str] = ()

    @classmethod
    def parse(cls, weights: str) -> WeightsName:
        name, _, pin = weights.partition("@")
        if not pin or Path(weights).expanduser().exists() or not is_model_name(name):
            return cls(weights)
        revision, _, files = pin.partition("?")
        return cls(name, revision, files.split(",") if files else ())


def pinned(weights: str, checkpoint: Mapping[str, str]) -> str:
    """Return the setting that fetches exactly the files that `Checkpoint.describe` recorded for these weights."""
    if {"revision", "files"} <= checkpoint.keys() and WeightsName.parse(weights).name == checkpoint["name"]:
        return "{name}@{revision}?{files}".format_map(checkpoint)
    return weights


@dataclass(frozen=True)
class Snapshot:
    """One commit of a model, and the names of its files."""

    name: str
    commit: str
    files: Sequence[str]

    @classmethod
    def listed(cls, name: str, revision: str, commit: str) -> Snapshot:
        """Return the files that were remembered for a branch, tag or commit, or else ask the Hub for `commit`'s."""
        import huggingface_hub as hub

        if (path := _listing(name, revision)).is_file():
            return cls(**json.loads(path.read_bytes()))
        with _asking(name, revision):
            answer = hub.model_info(name, revision=commit, timeout=_SECONDS_TO_ANSWER)
        return cls(name, answer.sha or commit, [file.rfilename for file in answer.siblings or ()])

    @classmethod
    def downloaded(cls, name: str, revision: str) -> Snapshot:
        """Return the files that any program has put in the Hub's local cache, which need not be all."""
        import huggingface_hub as hub

        config = hub.try_to_load_from_cache(name, "config.json", revision=revision)
        if not isinstance(config, str):
            return cls(name, revision, [])
        return cls(name, Path(config).parent.name, files_in(Path(config).parent))

    def remember(self, revision: str) -> None:
        """Keep the listing beside the downloaded files. A cache that is shared with others may be read-only."""
        if not (path := _listing(self.name, revision)).is_file() and path.parent.is_dir():
            with suppress(KmmError, OSError), atomic(path) as scratch:
                scratch.write_text(json.dumps(asdict(self)))

    def fetch(self, files: Sequence[str]) -> list[Path]:
        """Return where these files lie, after downloading those that are not here yet."""
        import huggingface_hub as hub

        paths = {file: hub.try_to_load_from_cache(self.name, file, revision=self.commit) for file in files}
        if missing := [file for file, path in paths.items() if not isinstance(path, str)]:
            with _asking(self.name, self.commit):
                # A question with a time limit comes first, since a download retries for minutes behind a firewall.
                hub.model_info(self.name, revision=self.commit, timeout=_SECONDS_TO_ANSWER)
                log.info("Downloading %s of %s from the Hugging Face Hub, once.", ", ".join(missing), self.name)
                paths |= {file: hub.hf_hub_download(self.name, file, revision=self.commit) for file in missing}
        return [Path(str(paths[file])) for file in files]


def is_model_name(name: str) -> bool:
    from huggingface_hub.utils import validate_repo_id

    try:
        validate_repo_id(name)
    except ValueError:
        return False
    return True


def files_in(folder: Path) -> list[str]:
    """Return the files in a model's folder and in those directly inside it, named as the Hub names them."""
    paths = [*folder.glob("*"), *folder.glob("*/*")]
    return sorted(path.relative_to(folder).as_posix() for path in paths if path.is_file())


def _listing(name: str, revision: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}", f"kmm-{quote(revision, safe='')}.json")


@contextmanager
def _asking(name: str, revision: str) -> Iterator[None]:
    """Silence the library, and give each of its failures a cure."""
    from huggingface_hub import errors

    chatter = logging.getLogger("huggingface_hub")
    level = chatter.level
    chatter.setLevel(logging.CRITICAL)
    try:
        yield
    except errors.GatedRepoError as error:
        raise KmmError(
            f"{name} is gated: its publisher decides who may download it. Ask for access on its page on the Hugging "
            "Face Hub, then run `hf auth login` here, or set HF_TOKEN."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise KmmError(f"{name} has no revision {revision} on the Hugging Face Hub. Correct `weights`.") from error
    except errors.RepositoryNotFoundError as error:
        raise KmmError(
            f"The weights {name} are no folder here, and no model on the Hugging Face Hub. Correct `weights` or, for "
            "a private model, run `hf auth login`."
        ) from error
    except Exception as error:
        option = "" if revision == "main" else f" --revision {revision}"
        raise Unreachable(
            f"The weights {name} are no folder here, and downloading them failed ({type(error).__name__}). Check the "
            "name, the connection and the free disk space.",
            f"To work offline, run `hf download {name}{option} --local-dir {name}` on a connected machine. Copy that "
            "folder under the same name into the folder where you run kmm, or anywhere else and set `weights` to its "
            "path.",
        ) from error
    finally:
        chatter.setLevel(level)
