"""Data sets of any size, for the pages that work through a batch only when they are given one."""

import numpy as np

from evoloom import families, ks, paralogs
from evoloom.core.frames import pd
from evoloom.families.models._gene_trees import EXAMPLE_SPECIES
from evoloom.families.simulate import families_with_trees
from evoloom.trees import parse_newick


def coding_pairs(count, **values):
    """For `ka-ks`."""
    model, rng = paralogs.CodonModel.of(paralogs.genetic_code()), np.random.default_rng(1)
    pairs = (paralogs.simulate_pair(model, 2, 0.5, 0.1, 300, rng) for _ in range(count))
    data = {
        f"pair{number}_{copy}": model.code.spell(states)
        for number, pair in enumerate(pairs)
        for copy, states in enumerate(pair)
    }
    return {"data": data, "pairing": "consecutive", **values}


def gene_trees(count, **values):
    """For `reconciliation`."""
    species, rng = families.species_tree(parse_newick(EXAMPLE_SPECIES)), np.random.default_rng(1)
    histories = families_with_trees(species, families.Rates(0.8, 0.2), count, rng)
    return {"data": [history.observed().tree for history in histories], **values}


def ks_table(count, **values):
    """For `ks-mixture` and `ks-population`, with families and classes of gene."""
    rng = np.random.default_rng(1)
    ages = ks.simulate_ks(count, [ks.Peak(0.7, 0.2, 0.4)], rng=rng)
    rows = np.arange(ages.size)
    columns = {
        "Family": rows // 2,
        "Node": rows,
        "Ks": ages,
        "Class": rng.choice([*"abcdefgh"], ages.size),
    }
    return {"data": pd.DataFrame(columns), **values}
