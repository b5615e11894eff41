"""Elapsed time of a whole run on one core against two. Name pages to run only those.

The kernels are loaded and any processes started beforehand. Each time is the better of two. The
gain is also given for the batches of tasks alone, without the steps before and between them. The
first and last lines say how much the machine's second core is worth at best.
"""

import subprocess
import sys
import time
from functools import partial
from unittest.mock import patch

from benchmarks.harness import duration, elapsed, verdict
from evoloom import catalog, using
from evoloom.core import parallel
from tests import batches

TARGET = 1.7

# A page and parameters at which it takes some seconds on one core, or a function that returns them.
ROWS = [
    # networks
    ("network-evolution", {"founders": 14}),
    ("assimilation", {"founders": 16}),
    ("noise-robustness", {"replicates": 2}),
    ("network-duplication", {"genes": 16, "founders": 20_000}),
    ("boolean-network", {"genes": 25, "inputs": 3, "scan_limit": 25}),
    ("boolean-network", {"genes": 200, "inputs": 3, "samples": 500}),
    ("stage-transition", {"solutions": 600}),
    ("network-inference", {"resamples": 500}),
    ("network-inference", {"method": "ridge", "genes": 150, "series": 100, "resamples": 500}),
    ("network-inference", {"method": "clga", "population": 200, "budget": 3000}),
    ("network-inference", {"method": "ga-ann", "genes": 30}),
    ("network-inference", {"method": "neuro-fuzzy", "genes": 100}),
    ("inference-comparison", {"runs": 2, "noise_levels": [0.05]}),
    # phylogeny
    ("tree-shapes", {"replicates": 20_000, "tips": 60}),
    ("tree-accuracy", {"replicates": 300}),
    ("distance-tree", {"sites": 1000, "bootstraps": 100_000}),
    ("distance-tree", {"taxa": 100, "bootstraps": 3000}),
    ("distance-tree", {"taxa": 1000, "bootstraps": 40}),
    ("distance-tree", {"taxa": 40, "method": "moment", "bootstraps": 10_000}),
    ("distance-tree", {"method": "wls", "bootstraps": 1000}),
    ("likelihood-tree", {"bootstraps": 1500}),
    ("likelihood-tree", {"taxa": 50, "sites": 1000, "bootstraps": 200}),
    # retention, families, genome and polyploidy
    ("drift", {"size": 200, "frequency": 0.5, "populations": 100_000}),
    ("family-qbd", {"functions": 3, "families": 1000, "duplication_rate": 1.5}),
    ("reconciliation", {"families": 10_000}),
    ("reconciliation", {"families": 1000, "transfer_rate": 0.2}),
    ("reconciliation", lambda: batches.gene_trees(2000)),
    ("family-sizes", {"families": 120_000}),
    ("genome-history", {"families": 600, "estimator": "likelihood"}),
    ("polyploid-loss", {"ladder": True, "bootstraps": 19}),
    # ks, paralogs, synteny and expression
    ("ks-mixture", {"bootstraps": 10_000}),
    ("ks-mixture", lambda: batches.ks_table(50_000, bootstraps=2000)),
    ("ka-ks", lambda: batches.coding_pairs(1000)),
    ("gene-conversion", {"level": "codon", "length": 200}),
    ("synteny", {"genes": 20_000, "shuffles": 3000}),
    ("paranome", {"founders": 5000, "small_scale": 2500}),
    ("expression-tree", {"genes": 20_000, "species": 30, "bootstraps": 10_000}),
    ("expression-tree", {"distance": "spearman", "bootstraps": 8000}),
    ("expression-tree", {"method": "likelihood", "bootstraps": 300}),
    ("relative-rate", {"genes": 50_000, "individuals": 20}),
    ("tissue-quartet", {"genes": 40_000, "individuals": 20}),
    ("expression-shift", {"species": 140, "variance": "separate"}),
    ("duplicate-fate", {"triplets": 100_000}),
    ("duplicate-fate", {"triplets": 2000, "zero_below": 0}),
    ("family-expression", {"families": 12_000}),
]


def timed(model, jobs):
    """Elapsed seconds of the whole run, and of its batches."""
    share, batch_times = parallel.as_completed, []

    def clocked(*arguments, **options):
        began = time.perf_counter()
        with patch.object(parallel, "as_completed", share):  # an inner batch is part of this one
            try:
                yield from share(*arguments, **options)
            finally:
                batch_times.append(time.perf_counter() - began)

    with using(jobs=jobs), patch.object(parallel, "as_completed", clocked):
        whole = elapsed(model.run)
    return whole, sum(batch_times)


def control():
    """What two processes that share nothing gain from running side by side."""

    def side_by_side(count):
        command = [sys.executable, "-c", "sum(range(10**8))"]
        for process in [subprocess.Popen(command) for _ in range(count)]:
            process.wait()

    one, two = (min(elapsed(partial(side_by_side, count)) for _ in range(2)) for count in (1, 2))
    print(f"Two independent processes: {2 * one / two:.2f}×", flush=True)


if __name__ == "__main__":
    control()
    for page, values in ROWS:
        if page not in (sys.argv[1:] or [page]):
            continue
        given = values() if callable(values) else values
        model = catalog[page](**given)
        timed(model, 2)
        rounds = [(timed(model, 1), timed(model, 2)) for _ in range(2)]
        (one, batches_one), (two, batches_two) = map(min, zip(*rounds, strict=True))
        short = [f"{name}={value}" for name, value in given.items() if len(str(value)) < 40]
        print(
            f"{' '.join([page, *short])}: {duration(one)} on one core, {duration(two)} on two; "
            f"{one / two:.2f}× (target {TARGET}×, {verdict(one / two >= TARGET)}); "
            f"batches, {batches_one / one:.0%} of the time, {batches_one / batches_two:.2f}×",
            flush=True,
        )
    control()
