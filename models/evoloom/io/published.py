"""The register of published data sets. Each topic lists its own in `datasets.toml`."""

import hashlib
import os
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import quote

from platformdirs import user_cache_path

from evoloom.core.errors import InputError


@dataclass(frozen=True)
class Dataset:
    """Someone else's file on GitHub, pinned by commit and checksum."""

    name: str
    title: str
    kind: str
    repository: str
    commit: str
    path: str
    sha256: str
    size: int
    credit: str
    licence: str

    @property
    def url(self) -> str:
        host = "https://raw.githubusercontent.com"
        return f"{host}/{self.repository}/{self.commit}/{quote(self.path)}"


@cache
def register() -> dict[str, Dataset]:
    """Every published data set, by name."""
    return {
        name: Dataset(name=name, **fields)
        for file in sorted(Path(__file__).parents[1].glob("**/datasets.toml"))
        for name, fields in tomllib.loads(file.read_text("utf-8")).items()
    }


def download_folder() -> Path:
    """Where downloads are kept."""
    return user_cache_path("evoloom") / "data"


def find(name: str) -> Path | None:
    """A local copy, recognised by checksum: under EVOLOOM_DATA first, then among downloads."""
    dataset = register()[name]
    for folder in filter(None, [os.environ.get("EVOLOOM_DATA"), download_folder()]):
        for path in Path(folder).rglob("*"):
            if (
                path.is_file()
                and path.stat().st_size == dataset.size
                and hashlib.sha256(path.read_bytes()).hexdigest() == dataset.sha256
            ):
                return path
    return None


def fetch(name: str) -> Path:
    """A local copy, downloaded if there is none and EVOLOOM_OFFLINE is not set."""
    if local := find(name):
        return local
    dataset = register()[name]
    missing = InputError(
        f"The data set {name!r} is not on this computer and could not be downloaded. Run "
        "`evoloom data fetch` while online, or point EVOLOOM_DATA at a folder that holds it."
    )
    if os.environ.get("EVOLOOM_OFFLINE"):
        raise missing
    import pooch

    file_name = f"{name}-{Path(dataset.path).name}"
    try:
        return Path(pooch.retrieve(dataset.url, dataset.sha256, file_name, download_folder()))
    except (OSError, ValueError) as error:
        raise missing from error
