"""What a data parameter can hold besides a path, an array or a DataFrame."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Upload:
    """A visitor's file: the name that it had, where it is stored, and its id in links.

    Files that were uploaded together are stored as one zip, and `parts` has their names.
    """

    name: str
    path: Path
    id: str
    parts: tuple[str, ...] = ()

    def __fspath__(self) -> str:
        return str(self.path)


@dataclass(frozen=True)
class Bundle:
    """Several files that make up one data set, as the files of a folder do."""

    paths: tuple[str | os.PathLike[str], ...]


class Published(str):
    """The name of a published data set. Unlike a plain string, it is never tried as a path."""
