"""What the topics' trials share."""

import pytest


def sizes(quick, full):
    """Run a trial with `quick` as its `runs`, and in the slow suite with `full`."""
    return pytest.mark.parametrize("runs", [quick, pytest.param(full, marks=pytest.mark.slow)])
