"""Development written straight from its definition, with no shortcuts."""

import numpy as np


def next_state(weights, state, rule, steepness=100.0):
    drive = weights @ state
    return {
        "sign": np.sign(drive),
        "sign-keep": np.where(drive == 0, state, np.sign(drive)),
        "sigmoid": np.tanh(steepness * drive / 2),
        "threshold": (drive >= 0) * 1.0,
    }[rule]


def develop(weights, start, rule, steepness=100.0):
    """The equilibrium, or None."""
    states = [start]
    for _ in range(100):
        states.append(next_state(weights, states[-1], rule, steepness))
        if np.array_equal(states[-1], states[-2]):
            return states[-1]
        if rule == "sigmoid" and len(states) >= 10 and np.var(states[-10:], 0).mean() / 4 < 1e-4:
            return np.mean(states[-10:], 0)
    return None


def attractor(weights, state, rule):
    """The set of states that a start ends up cycling through."""
    seen = []
    while tuple(state) not in seen:
        seen.append(tuple(state))
        state = next_state(weights, state, rule)
    return frozenset(seen[seen.index(tuple(state)) :])


def develop_all(weights, start, steepness=100.0):
    """Which of a stack settle under the sigmoid. Those that settle or cycle drop out early."""
    stable, active = np.zeros(len(weights), bool), np.arange(len(weights))
    window = np.tile(start, (10, len(weights), 1))
    landmark = state = window[0].copy()
    for now in range(1, 101):
        following = np.tanh(steepness / 2 * np.einsum("kij,kj->ki", weights, state))
        settled = np.abs(following - state).max(axis=1) < 1e-6
        window[now % 10] = state = following
        if now >= 9:
            settled |= window.var(axis=0).mean(axis=1) / 4 < 1e-4
        stable[active[settled]] = True
        going = ~settled & (np.abs(state - landmark).max(axis=1) > 1e-6)
        if now & (now - 1) == 0:
            landmark = state
        if not going.all():
            active, weights, state = active[going], weights[going], state[going]
            window, landmark = window[:, going], landmark[going]
            if not active.size:
                break
    return stable


def conceive(adults, count, rng, mutation_rate=0.1):
    genes, (rows, columns) = adults.shape[1], np.nonzero(adults[0])
    mothers, fathers = rng.integers(len(adults), size=(2, count, 1))
    young = adults[np.where(rng.random((count, genes)) < 0.5, mothers, fathers), np.arange(genes)]
    hit = np.repeat(np.arange(count), rng.poisson(mutation_rate, count))
    sites = rng.integers(rows.size, size=hit.size)
    young[hit, rows[sites], columns[sites]] = rng.standard_normal(hit.size)
    return young


def evolve(founder, start, size, generations, rng, mutation_rate=0.1):
    """Siegal and Bergman's sexual population under stability selection, in whole-array steps."""
    adults = np.repeat(founder[None], size, axis=0)
    for _ in range(generations):
        born = adults[:0]
        while len(born) < size:
            young = conceive(adults, int(1.15 * (size - len(born))) + 10, rng, mutation_rate)
            born = np.concatenate([born, young[develop_all(young, start)]])
        adults = born[:size]
    return adults


def develop_with_noise(weights, start, noise, rng):
    """Masel's rule on a stack: the first state that comes four times in a row, or NaN."""
    state, found = np.tile(start, (len(weights), 1)), np.full(weights.shape[:2], np.nan)
    repeats = np.zeros(len(weights))
    for _ in range(100):
        following = 1.0 * (rng.normal(np.einsum("kij,kj->ki", weights, state), noise) >= 0)
        repeats, state = (repeats + 1) * (following == state).all(axis=1), following
        settles = (repeats == 3) & np.isnan(found[:, 0])
        found[settles] = state[settles]
    return found


def assimilate(founder, size, generations, rng):
    """The share that inherit the phenocopy, when other stable offspring survive half the time."""
    adults, start = np.repeat(founder.weights[None], size, axis=0), founder.perturbed.start
    for _ in range(generations):
        born = adults[:0]
        while len(born) < size:
            young = conceive(adults, 2 * size, rng)
            grown = develop_with_noise(young, start, founder.perturbed.noise, rng)
            spared = ~np.isnan(grown[:, 0]) & (rng.random(len(young)) < 0.5)
            born = np.concatenate([born, young[spared | (grown == founder.induced).all(axis=1)]])
        adults = born[:size]
    return (develop_with_noise(adults, start, 0, rng) == founder.induced).all(axis=1).mean()
