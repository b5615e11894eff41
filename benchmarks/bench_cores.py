"""Elapsed time of a whole run on one core against two. Name pages to run only those.

The kernels are loaded and any processes started beforehand. "Busy" is the number of cores that
this process kept at work, so it is near 0 where other processes had the tasks.
"""

import sys
import time

from benchmarks.harness import duration, verdict
from evoloom import catalog, using

TARGET = 1.7

# A page and parameters at which it takes 2 to 4 s on one core, or a function that returns them.
ROWS = [
    # networks
    # phylogeny
    ("likelihood-tree", {"bootstraps": 400}),
    # retention, families, genome and polyploidy
    # ks, paralogs, synteny and expression
]


def timed(model, jobs):
    """Elapsed and CPU seconds."""
    start, cpu = time.perf_counter(), time.process_time()
    with using(jobs=jobs):
        model.run()
    return time.perf_counter() - start, time.process_time() - cpu


if __name__ == "__main__":
    for page, values in ROWS:
        if page not in (sys.argv[1:] or [page]):
            continue
        given = values() if callable(values) else values
        model = catalog[page](**given)
        timed(model, 2)
        (one, _), (two, cpu) = timed(model, 1), timed(model, 2)
        short = [f"{name}={value}" for name, value in given.items() if len(str(value)) < 40]
        print(
            f"{' '.join([page, *short])}: {duration(one)} on one core, {duration(two)} on two "
            f"({cpu / two:.2f} busy); {one / two:.2f}× (target {TARGET}×, "
            f"{verdict(one / two >= TARGET)})",
            flush=True,
        )
