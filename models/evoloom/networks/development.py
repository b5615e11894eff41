"""Development in the Wagner family of networks: S(t + 1) = f(W S(t)).

`weights[i, j]` is gene j's effect on gene i, so a row is a promoter. The kernels allocate
nothing, so that other kernels can call them from their own loops. `noise` is (steps, genes) of
terms added to the inputs, or has no rows.
"""

import math

from evoloom.core.arrays import Floats
from evoloom.core.compiler import kernel

SIGN, SIGN_KEEP, SIGMOID, THRESHOLD = range(4)
RULES = {"sign": SIGN, "sign-keep": SIGN_KEEP, "sigmoid": SIGMOID, "threshold": THRESHOLD}
STEPS = 100
UNSTABLE = -1
WINDOW = 10  # Siegal and Bergman's τ
SETTLED = 1e-4  # their bound on ψ
# ψ is at least 1 / 2τ of any one step's distance, so a window with a larger step cannot pass.
LOUD = 2 * WINDOW * SETTLED


@kernel(inline="always")
def update(
    weights: Floats, history: Floats, now: int, rule: int, steepness: float, noise: Floats
) -> float:
    """Fill `history[now]` from the row before it; return the squared length of the move."""
    genes, moved = weights.shape[0], 0.0
    for i in range(genes):
        drive, before = 0.0, history[now - 1, i]
        for j in range(genes):
            drive += weights[i, j] * history[now - 1, j]
        if noise.size:
            drive += noise[now - 1, i]
        if rule == THRESHOLD:
            level = 1.0 if drive >= 0 else 0.0
        elif rule == SIGMOID and abs(steepness * drive) < 38:  # beyond, tanh rounds to ±1
            level = 2 / (1 + math.exp(-steepness * drive)) - 1
        elif rule == SIGN_KEEP and drive == 0:
            level = before
        else:
            level = 1.0 * (drive > 0) - 1.0 * (drive < 0)
        history[now, i] = level
        moved += (level - before) ** 2
    return moved


@kernel(inline="always")
def apart(history: Floats, first: int, second: int, tolerance: float) -> bool:
    """Whether any gene differs by more than `tolerance` between two rows."""
    for i in range(history.shape[1]):
        if abs(history[first, i] - history[second, i]) > tolerance:
            break
    else:
        return False
    return True


@kernel(inline="always")
def _window_spread(history: Floats, now: int, mean: Floats) -> float:
    """ψ: the mean distance of the last τ states from their average, which goes into `mean`."""
    spread = 0.0
    for i in range(history.shape[1]):
        total = 0.0
        for back in range(WINDOW):
            total += history[now - back, i]
        mean[i] = total / WINDOW
        for back in range(WINDOW):
            spread += (history[now - back, i] - mean[i]) ** 2
    return spread / (4 * history.shape[1] * WINDOW)


@kernel
def develop_into(
    weights: Floats,
    start: Floats,
    rule: int,
    steepness: float,
    noise: Floats,
    history: Floats,
    phenotype: Floats,
) -> int:
    """Develop one network. Return the path length, or UNSTABLE.

    `history` is (steps + 1, genes) of scratch space, and sets the number of steps allowed. A
    stable network's equilibrium goes into `phenotype`. Stable means that the state repeats at
    once, or with noise that four states in a row agree, or under the sigmoid rule that ψ < 1e-4.
    """
    genes = start.size
    for i in range(genes):
        history[0, i] = start[i]
    still = quiet = landmark = 0
    for now in range(1, history.shape[0]):
        moved = update(weights, history, now, rule, steepness, noise)
        still = still + 1 if moved == 0 else 0
        if still == (3 if noise.size else 1):
            for i in range(genes):
                phenotype[i] = history[now, i]
            return now - still
        quiet = quiet + 1 if moved < 4 * genes * LOUD else 0
        settling = rule == SIGMOID and quiet >= WINDOW - 1
        if settling and _window_spread(history, now, phenotype) < SETTLED:
            return now - WINDOW + 1
        # Brent's cycle test: most random networks cycle, and need not run to the last step.
        if noise.size == 0 and quiet == 0 and not apart(history, now, landmark, 0.0):
            return UNSTABLE
        if now & (now - 1) == 0:
            landmark = now
    return UNSTABLE


@kernel
def phenotype_distance(first: Floats, second: Floats) -> float:
    """D = Σ(u − v)² / 4N: for states of ±1, the share of genes that differ."""
    total = 0.0
    for i in range(first.size):
        total += (first[i] - second[i]) ** 2
    return total / (4 * first.size)


@kernel
def trace_into(
    weights: Floats, rule: int, steepness: float, noise: Floats, histories: Floats
) -> None:
    """Fill each of (starts, steps + 1, genes) `histories` from its first row, to the last."""
    for history in histories:
        for now in range(1, history.shape[0]):
            update(weights, history, now, rule, steepness, noise)
