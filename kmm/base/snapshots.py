"""Saved progress, from which a killed run goes on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from kmm.base.archive import read_state, write_state
from kmm.base.state import State


@dataclass(frozen=True)
class Snapshots:
    """Named states in a folder. Every host reads them and the chief writes them; without a folder, nothing is kept.

    `resumed` lists the places at which saved progress was taken up.
    """

    folder: Path | None = None
    writes: bool = True
    place: tuple[str, ...] = ()
    resumed: list[str] = field(default_factory=list)

    def at(self, part: str) -> Self:
        return replace(self, place=(*self.place, part))

    def read(self) -> State | None:
        if self.folder is None or not self._path.exists():
            return None
        state = read_state(self._path, "a snapshot; delete its folder to start afresh")
        self.resumed.append(", ".join([*self.place, *([f"epoch {state['epoch']}"] if "epoch" in state else [])]))
        return state

    def write(self, state: Mapping[str, Any]) -> None:
        """Keep `state`, which makes the snapshots of this place's parts needless."""
        if self.folder is not None and self.writes:
            write_state(self._path, state, private=True)
            for part in self.folder.glob(f"{self._path.stem}.*.state"):
                part.unlink()

    @property
    def _path(self) -> Path:
        assert self.folder is not None
        return self.folder / f"{'.'.join(self.place).replace(' ', '-')}.state"
