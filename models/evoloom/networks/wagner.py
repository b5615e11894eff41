"""Single Wagner networks: drawing one, reading one, and following its development."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evoloom.core.arrays import Array, Floats
from evoloom.core.errors import InputError, check_limit
from evoloom.core.reading import tell
from evoloom.io.tables import read_table
from evoloom.networks.development import RULES, STEPS, UNSTABLE, develop_into, trace_into
from evoloom.networks.tables import gene_names

MAX_GENES = 50
MAX_DRAWS = 20_000
NO_NOISE = np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class Development:
    """`trajectory` is (steps + 1, genes). The other two are None if it does not settle."""

    trajectory: Floats
    phenotype: Floats | None
    path_length: int | None


def rule_code(rule: str) -> int:
    if rule not in RULES:
        raise InputError(f"There is no update rule {rule!r}. Use one of: {', '.join(RULES)}.")
    return RULES[rule]


def off_level(rule: str) -> float:
    """The level of a gene that is off: 0 under Masel's rule, −1 under the others."""
    return 0.0 if rule == "threshold" else -1.0


def as_weights(weights: ArrayLike) -> Floats:
    matrix = np.array(weights, float, order="C")
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1] or not matrix.size:
        raise InputError(f"The weights must be a square matrix, not of shape {matrix.shape}.")
    if not np.isfinite(matrix).all():
        raise InputError("The weights must be finite. Write 0 where there is no interaction.")
    return matrix


def develop(
    weights: ArrayLike,
    start: ArrayLike,
    rule: str = "sign",
    *,
    steepness: float = 100.0,
    noise: float = 0.0,
    steps: int = STEPS,
    rng: np.random.Generator | None = None,
) -> Development:
    """Update all genes together, S(t + 1) = f(W S(t) + ε), and say whether they settle.

    `rule` is "sign" (Wagner 1996), "sign-keep" (a gene with no net input keeps its state),
    "sigmoid" (Siegal & Bergman 2002; f = tanh(steepness · x / 2)) or "threshold" (Masel 2004;
    states 0 and 1). `noise` is the SD of ε, drawn afresh for each gene and step. Costs
    O(steps · genes²).

    >>> develop([[1, 0], [-1, 0]], [1, 1]).phenotype.tolist()
    [1.0, -1.0]
    """
    matrix, state = as_weights(weights), np.array(start, float)
    if state.shape != (len(matrix),) or not np.isfinite(state).all():
        raise InputError(f"The start must give a level for each of the {len(matrix)} genes.")
    shocks = NO_NOISE
    if noise > 0:
        shocks = noise * (rng or np.random.default_rng(0)).standard_normal((steps, state.size))
    history, phenotype = np.empty((steps + 1, state.size)), np.empty(state.size)
    settings = (rule_code(rule), float(steepness), shocks)
    path = develop_into(matrix, state, *settings, history, phenotype)
    trace_into(matrix, *settings, history[None])
    if path == UNSTABLE:
        return Development(history, None, None)
    return Development(history, phenotype, path)


def trajectories(
    weights: Floats, starts: Array, rule: str, steps: int, steepness: float = 100.0
) -> Floats:
    """(starts, steps + 1, genes): the states that follow each row of `starts`, without noise."""
    histories = np.empty((len(starts), steps + 1, len(weights)))
    histories[:, 0] = starts
    trace_into(as_weights(weights), rule_code(rule), float(steepness), NO_NOISE, histories)
    return histories


def random_weights(genes: int, connectivity: float, rng: np.random.Generator) -> Floats:
    """A matrix with exactly round(connectivity · genes²) standard normal entries."""
    ranks = rng.permutation(genes * genes).reshape(genes, genes)
    drawn = rng.standard_normal((genes, genes))
    return np.where(ranks < round(connectivity * genes * genes), drawn, 0.0)


def random_start(genes: int, rule: str, rng: np.random.Generator) -> Floats:
    return np.where(rng.random(genes) < 0.5, off_level(rule), 1.0)


def stable_founder(
    genes: int,
    connectivity: float,
    rng: np.random.Generator,
    rule: str = "sign",
    steepness: float = 100.0,
) -> tuple[Floats, Floats]:
    """Draw (weights, start) until development without noise is stable."""
    history, phenotype = np.empty((STEPS + 1, genes)), np.empty(genes)
    settings = (rule_code(rule), float(steepness), NO_NOISE, history, phenotype)
    for _ in range(MAX_DRAWS):
        weights, start = random_weights(genes, connectivity, rng), random_start(genes, rule, rng)
        if develop_into(weights, start, *settings) != UNSTABLE:
            return weights, start
    raise InputError(f"None of {MAX_DRAWS:,} random networks was stable. Use fewer genes.")


def read_weights(source: Any) -> tuple[Floats, tuple[str, ...]]:
    """A square table of weights, a row for each target gene, and the genes' names."""
    table = read_table(source, min_columns=2)
    genes, extra = len(table), len(table.columns) - len(table)
    check_limit(genes, MAX_GENES, f"Genes in {table.name}", "Use a smaller network.")
    if extra not in (0, 1):
        raise InputError(
            f"{table.name} has {genes} rows and {len(table.columns)} columns. Give a square "
            "matrix: a row for each target gene and a column for each regulator."
        )
    weights = table.matrix(range(extra, genes + extra), missing=False)
    regulators = table.columns[extra:] if table.has_header else None
    names = table.text(0) if extra else regulators or [*gene_names(genes)]
    rows, columns = names, regulators or names
    if set(rows) != set(columns):
        rows, columns = ([name.casefold() for name in side] for side in (rows, columns))
    if len(set(rows)) < genes or set(columns) != set(rows):
        raise InputError(f"{table.name} must name the same genes, once each, in rows and columns.")
    tell("Genes", f"{genes}, with a row for each target")
    return weights[:, [*map(columns.index, rows)]], tuple(names)
