import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests never download, and each uses one thread so that test processes do not compete.
os.environ["EVOLOOM_OFFLINE"] = "1"
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_file():
    """Find a reference file by its path below EVOLOOM_DATA, or skip the test."""

    def find(relative):
        path = Path(os.environ.get("EVOLOOM_DATA", "no-data"), relative)
        if not path.exists():
            pytest.skip(f"{relative} is not in the folder that EVOLOOM_DATA names")
        return path

    return find
