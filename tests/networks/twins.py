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
