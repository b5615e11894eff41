import numpy as np
import pandas as pd
import pytest

from evoloom.core.reading import UnusedInput
from evoloom.expression.profiles import prepare
from evoloom.expression.readers import read_expression, read_lengths, read_species_tree


@pytest.fixture(scope="session")
def amniotes(data_file):
    """TreeExp's median TPM, for 5,636 genes in six organs of ten species."""
    return prepare(read_expression(data_file("expression/derived/tetrapod_tpm.tsv.gz")))[0]


@pytest.fixture(scope="session")
def dated_tree(data_file):
    path = data_file("expression/trees.rda")
    with pytest.warns(UnusedInput, match="The tree used is tetratimetree"):
        return read_species_tree(path)


@pytest.fixture(scope="session")
def individuals(data_file):
    """The TPM of each of the 130 samples behind those medians."""
    counts = read_expression(data_file("expression/tetraexp.read.counts.raw.txt"))
    return prepare(counts, read_lengths(data_file("expression/tetraexp.length.ortholog.txt")))[0]


@pytest.fixture
def wide():
    rng, species = np.random.default_rng(1), ["Pig", "GuineaPig", "Cow", "Dog"]
    names = [f"{s}_{t}_{r}" for s in species for t in ("Brain", "Liver") for r in (1, 2, 3)]
    values = 2 ** (rng.normal(5, 2, (120, 1)) + rng.normal(0, 0.7, (120, len(names))))
    return pd.DataFrame(values, pd.Index([f"g{i}" for i in range(120)], name="gene"), names)
