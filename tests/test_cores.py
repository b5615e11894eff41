"""A model's whole record is the same on one core, on two and on a cluster."""

import pytest
from distributed import LocalCluster

from evoloom import catalog, using
from evoloom.io.writers import result_files
from tests import batches


def slow(page, values):
    return pytest.param(page, values, marks=pytest.mark.slow)


SMALL_POPULATIONS = {"genes": 6, "population": 20, "generations": 3, "founders": 2}

# A page and parameters at which it has at least two small tasks to share. They may be a function
# that returns them. Write `slow(page, values)` if it starts processes or takes over 0.2 s.
ROWS = [
    # networks
    ("network-evolution", SMALL_POPULATIONS | {"shift_generations": 2}),
    ("assimilation", SMALL_POPULATIONS),
    ("noise-robustness", {"genes": 8, "population": 8, "generations": 3, "replicates": 2}),
    slow("noise-robustness", {"genes": 64, "generations": 2, "replicates": 2}),
    ("network-duplication", {"genes": 14, "founders": 700}),
    ("boolean-network", {"genes": 8}),
    ("boolean-network", {"genes": 100, "samples": 400, "bias": 0.2}),
    slow(
        "boolean-network", {"genes": 20, "scan_limit": 20, "update": "asynchronous", "samples": 20}
    ),
    slow("stage-transition", {"solutions": 3, "generations": 10}),
    ("network-inference", {"genes": 4, "resamples": 45}),
    ("network-inference", {"method": "ridge", "resamples": 3}),
    slow("network-inference", {"system": "five-gene", "noise": 0.05, "resamples": 3}),
    slow("network-inference", {"method": "neuro-fuzzy", "genes": 4}),
    slow("network-inference", {"method": "de-aic", "system": "two-gene", "budget": 400}),
    slow("inference-comparison", {"methods": ["ridge", "glsdc"], "runs": 2, "budget": 200}),
    # phylogeny
    slow("tree-shapes", {"tips": 500, "replicates": 50, "process": "beta"}),
    slow("tree-accuracy", {"taxa": 5, "replicates": 6}),
    ("distance-tree", {"bootstraps": 250, "distance": "auto", "site_variation": 0.5}),
    slow("distance-tree", {"taxa": 6, "bootstraps": 120, "method": "moment"}),
    slow("distance-tree", {"taxa": 6, "bootstraps": 4, "method": "wls"}),
    ("likelihood-tree", {"taxa": 5, "sites": 60, "substitution": "auto"}),
    slow("likelihood-tree", {"taxa": 6, "sites": 60, "bootstraps": 12}),
    ("likelihood-tree", {"taxa": 16, "sites": 1500, "bootstraps": 3, "search": "nni"}),
    # retention, families, genome and polyploidy
    ("drift", {"size": 5, "populations": 26_000}),
    slow("family-qbd", {"families": 5}),
    slow("family-qbd", {"families": 5, "functions": 4, "simulations": 200}),
    slow("reconciliation", {"families": 300, "transfer_rate": 0.2}),
    slow("reconciliation", lambda: batches.gene_trees(1200)),
    slow("genome-history", {"families": 200, "estimator": "likelihood"}),
    slow("polyploid-loss", {"size": 200, "genomes": 2, "ladder": True, "bootstraps": 3}),
    # ks, paralogs, synteny and expression
    slow("ks-mixture", {"bootstraps": 250}),
    slow("ks-mixture", lambda: batches.ks_table(3000, bootstraps=250)),
    slow("ks-population", lambda: batches.ks_table(3000, class_column="Class")),
    slow("ka-ks", lambda: batches.coding_pairs(30)),
    slow("synteny", {"genes": 300, "shuffles": 40}),
    slow("paranome", {"founders": 300}),
    slow("expression-tree", {"genes": 201, "species": 6, "distance": "spearman", "bootstraps": 25}),
    ("expression-tree", {"genes": 201, "species": 6, "tree_shape": "star", "bootstraps": 150}),
    slow("expression-tree", {"genes": 201, "species": 6, "method": "likelihood", "bootstraps": 7}),
    ("relative-rate", {"genes": 300, "null_runs": 0}),
    ("tissue-quartet", {"genes": 300}),
    slow("expression-shift", {"genes": 2100, "species": 5, "variance": "separate"}),
    slow("expression-shift", {"genes": 6000, "species": 8}),
    slow("duplicate-fate", {"triplets": 2100, "tissues": 10, "zero_below": -0.8}),
    slow("family-expression", {"families": 1300}),
]


def record(page, values, **where):
    """The text of every file that the result is saved as, and where its tasks went."""
    model = catalog[page](**(values() if callable(values) else values))
    with using(**where) as workers:
        result = model.run()
    return {name: text() for name, text in result_files(type(model), result).items()}, workers


def differing(one, other):
    return [name for name in one | other if one.get(name) != other.get(name)]


@pytest.fixture(scope="module")
def scheduler():
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **local) as cluster:
        yield cluster.scheduler_address


every_row = pytest.mark.parametrize(
    ("page", "values"), ROWS, ids=lambda value: value if isinstance(value, str) else ""
)


@every_row
def test_two_cores_give_the_record_of_one(page, values):
    alone, idle = record(page, values, jobs=1)
    together, workers = record(page, values, jobs=2)
    assert workers.shared and not idle.shared
    assert not differing(alone, together)


@pytest.mark.parametrize(
    ("page", "values"),
    [
        ("inference-comparison", {"runs": 2, "budget": 500, "noise_levels": [0.05]}),
        ("network-inference", {"method": "clga", "budget": 500}),
        ("ks-mixture", {"bootstraps": 300}),
    ],
)
def test_a_pages_threads_give_the_record_of_one_core(page, values):
    together, workers = record(page, values, jobs=2, processes=False)
    assert workers.shared
    assert not differing(record(page, values, jobs=1)[0], together)


@pytest.mark.slow
@every_row
def test_a_cluster_gives_the_record_of_one_core(page, values, scheduler):
    there, workers = record(page, values, scheduler=scheduler)
    assert max(workers.sent, default=0) > 1
    assert not differing(record(page, values, jobs=1)[0], there)
