import pytest

from evoloom.expression.profiles import prepare
from evoloom.expression.readers import read_expression, read_species_tree


@pytest.fixture(scope="session")
def amniotes(data_file):
    """TreeExp's median TPM, for 5,636 genes in six organs of ten species."""
    return prepare(read_expression(data_file("expression/derived/tetrapod_tpm.tsv.gz")))[0]


@pytest.fixture(scope="session")
def dated_tree(data_file):
    return read_species_tree(data_file("expression/trees.rda"))
