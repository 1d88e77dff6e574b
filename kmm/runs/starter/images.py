"""The images beside a table, which its cells may name."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

IMAGE = re.compile(r"(?i).+\.(jpe?g|png|dcm|dicom)")


@dataclass(frozen=True)
class ImageFolder:
    """A table's folder, with the folders directly in it. They are listed once for all of the table's columns."""

    path: Path

    def patterns(self, cell: str, has_extension: bool) -> list[str]:
        """Return the places of the images that a cell may name, with `{}` for the cell."""
        alike = self._by_start.get(cell.partition(".")[0], [])
        named = [path for path in alike if (path.name == cell if has_extension else path.name.startswith(f"{cell}."))]
        return [(path.parent / path.name.replace(cell, "{}", 1)).as_posix() for path in sorted(named)]

    def exists(self, name: str) -> bool:
        return os.path.isfile(self.path / name)  # noqa: PTH113  (never raises)

    @cached_property
    def _by_start(self) -> dict[str, list[Path]]:
        """The images, by what precedes the first period in their names."""
        images = defaultdict(list)
        for path in (*self.path.glob("*"), *self.path.glob("*/*")):
            if IMAGE.fullmatch(path.name):
                images[path.name.partition(".")[0]].append(path.relative_to(self.path))
        return images
