import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evoloom.numerics.resampling import bootstrap_lots, bootstrap_weights


@given(st.sampled_from([1, 7, 20_001]), st.integers(1, 450), st.integers(1, 9))
def test_a_bootstraps_tasks_draw_what_a_plain_loop_does(items, replicates, batch):
    def then(count, rng):
        return rng.random(count)

    replicates, rng, expected = min(replicates, 100_000 // items), np.random.default_rng(1), []
    for done in range(0, replicates, batch):
        count = min(batch, replicates - done)
        expected += [
            np.bincount(rng.integers(items, size=items), None, items) for _ in range(count)
        ]
        then(count, rng)
    found = []
    for count, own in bootstrap_lots(items, replicates, np.random.default_rng(1), batch, then):
        for weights in bootstrap_weights(items, count, own, batch):
            found += list(weights)
            then(len(weights), own)
    assert np.array_equal(found, expected)
