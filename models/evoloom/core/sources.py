"""What a data parameter can hold besides a path, an array or a DataFrame."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Upload:
    """A visitor's file: the name that it had, where it is stored, and its id in links."""

    name: str
    path: Path
    id: str

    def __fspath__(self) -> str:
        return str(self.path)


class Published(str):
    """The name of a published data set. Unlike a plain string, it is never tried as a path."""
