"""The Moran test against SciPy, the pair simulator against plain Python, and each page's cost."""

import numpy as np
from scipy.sparse import coo_array, diags_array
from scipy.sparse.linalg import expm_multiply

from benchmarks.harness import compare, cpu_seconds, measure
from evoloom import catalog
from evoloom.retention import (
    age_frequency_test,
    compare_hazards,
    diploid_moran,
    gather_ages,
    simulate_ages,
    simulate_pairs,
    typical_hazard,
)
from tests.retention.twins import pair_fate

ANALYTIC = [
    "subfunctionalization",
    "dosage-balance",
    "duplicability",
    "expression-cost",
    "segregating-duplicate",
    "ks-population",
]


def moran():
    null, age = diploid_moran(200), 35 * 0.02265236 / 1e-3
    chain, start = null.chain, np.eye(1, null.chain.size, null.start)[0]
    moves = coo_array((chain.rate, (chain.target, chain.source)), (chain.size,) * 2)
    generator = ((moves - diags_array(chain.exit_rates)) * age).tocsr()
    ours = cpu_seconds(lambda: age_frequency_test(diploid_moran(200), [age], [0.25]))
    peer = cpu_seconds(lambda: expm_multiply(generator, start), repeats=2, warm=False)
    compare("Moran test, N = 200", ours, "expm_multiply", peer, 2)
    error = np.abs(chain.propagate(null.start, age)[0] - expm_multiply(generator, start)).max()
    measure("  largest difference", error, "in probability", at_most=1e-10)


def main():
    moran()
    rng = np.random.default_rng(0)
    for settings in ((4, 3, 20), (12, 1, 1)):
        ours = cpu_seconds(lambda s=settings: simulate_pairs(*s, pairs=50_000, rng=rng))
        peer = cpu_seconds(lambda s=settings: [pair_fate(*s) for _ in range(50_000)], 1, False)
        compare(f"50,000 pairs, (z, ur, uc) = {settings}", ours, "plain Python", peer, 50)
    for pairs in (5000, 1_000_000):
        ages = simulate_ages(typical_hazard("neofunctionalization"), pairs, (0.01, 0.3), rng)
        seconds = cpu_seconds(lambda ages=ages: compare_hazards(gather_ages(ages)), 1)
        measure(f"Six laws of loss fitted to {pairs:,} ages", seconds, "s")
    for name in ("retention", "ks-mixture"):
        measure(f"{name}, every stage", cpu_seconds(catalog[name]().run), "s", at_most=0.5)
    for name in ANALYTIC:
        measure(f"{name}, every stage", 1e3 * cpu_seconds(catalog[name]().run), "ms", at_most=20)


if __name__ == "__main__":
    main()
