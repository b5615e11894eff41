"""A neuro-fuzzy network: rules on low, medium and high levels, with fitted outputs."""

from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.parallel import in_turn, within_task
from evoloom.core.progress import Progress, silent
from evoloom.networks.inference.budget import Settings
from evoloom.networks.inference.series import Inferred, TimeSeries

WORDS = ("low", "medium", "high")
FOLDS = 4
_Round = tuple[list[int], Floats, int | None]  # the regulators tried, their scores, and any added


def _strengths(levels: Floats) -> Floats:
    """(rows, rules): the normalised product of each rule's Gaussian memberships."""
    member = np.exp(-8 * (np.clip(levels, -1, 2)[..., None] - np.array([0, 0.5, 1])) ** 2)
    strengths = np.ones((len(levels), 1))
    for one in (member / member.sum(2, keepdims=True)).swapaxes(0, 1):
        strengths = (strengths[:, :, None] * one[:, None]).reshape(len(levels), -1)
    return strengths


def _outputs(strengths: Floats, change: Floats) -> Floats:
    gram = strengths.T @ strengths + 0.01 * np.eye(strengths.shape[1])
    return np.linalg.solve(gram, strengths.T @ change)


def _held_out_error(levels: Floats, change: Floats) -> float:
    strengths, fold = _strengths(levels), np.arange(change.size) * FOLDS // change.size
    misses = [
        change[out] - strengths[out] @ _outputs(strengths[~out], change[~out])
        for out in fold == np.arange(FOLDS)[:, None]
    ]
    return float(np.mean(np.concatenate(misses) ** 2)) + 1e-12


def _additions(before: Floats, changes: Floats, most: int, gene: int) -> list[_Round]:
    """One gene's regulators, added one at a time with no regard for the budget."""
    change, inputs, rounds = changes[:, gene], [gene], list[_Round]()
    error = _held_out_error(before[:, inputs], change)
    for _ in range(most):
        within_task(len(rounds) / most)
        others = [other for other in range(before.shape[1]) if other not in inputs]
        errors = np.array([_held_out_error(before[:, [*inputs, o]], change) for o in others])
        best = None if errors.min() > 0.9 * error else others[errors.argmin()]
        rounds.append((others, np.log(error / errors), best))
        if best is None:
            break
        inputs, error = [*inputs, best], errors.min()
    return rounds


@dataclass(frozen=True, eq=False)
class _Rules:
    low: Floats
    span: Floats
    inputs: list[list[int]]
    outputs: list[Floats]

    def __call__(self, data: TimeSeries) -> Floats:
        levels, rows = (data.values - self.low) / self.span, data.offsets[:-1]
        while (rows := np.setdiff1d(rows + 1, data.offsets)).size:
            for gene, (inputs, outputs) in enumerate(zip(self.inputs, self.outputs, strict=True)):
                change = _strengths(levels[rows - 1][:, inputs]) @ outputs
                levels[rows, gene] = levels[rows - 1, gene] + change
        return self.low + self.span * levels


def neuro_fuzzy(data: TimeSeries, settings: Settings, progress: Progress = silent) -> Inferred:
    """Predict each gene's next step from rules on itself and up to three regulators.

    Regulators are added one at a time while they cut the held-out error by a tenth. An edge's
    score is the log ratio of that error without it and with it. Steps are taken to be equal.
    """
    genes, low, span = len(data.genes), data.values.min(0), np.ptp(data.values, axis=0)
    rules = _Rules(low, np.where(span > 0, span, 1), [], [])
    levels = (data.values - low) / rules.span
    before, changes = levels[data.later - 1], levels[data.later] - levels[data.later - 1]
    scores, called, spent = np.zeros((genes, genes)), np.zeros((genes, genes), bool), 0.0
    table: list[tuple[str, str, float]] = []
    choose = partial(_additions, before, changes, min(settings.in_degree, 3, genes - 1))
    for gene, rounds in enumerate(in_turn(choose, range(genes), progress, counting="gene")):
        change, inputs = changes[:, gene], [gene]
        for others, gains, best in rounds:
            if len(inputs) > 1 and spent + FOLDS * len(others) / genes > settings.budget:
                break
            spent += FOLDS * len(others) / genes
            scores[gene, others] = gains
            inputs += [] if best is None else [best]
        called[gene, inputs[1:]] = True
        rules.inputs.append(inputs)
        rules.outputs.append(_outputs(_strengths(before[:, inputs]), change))
        for words, output in zip(
            product(WORDS, repeat=len(inputs)), rules.outputs[-1], strict=True
        ):
            terms = (f"{data.genes[i]} is {word}" for i, word in zip(inputs, words, strict=True))
            table.append((data.genes[gene], " and ".join(terms), output * span[gene]))
    slopes = np.linalg.lstsq(np.c_[before, np.ones(len(before))], changes)[0][:-1].T
    columns = dict(zip(("gene", "when", "change"), zip(*table, strict=True), strict=True))
    return Inferred(
        scores,
        np.where(slopes < 0, -1.0, 1.0),
        called,
        rules(data),
        run_freely=rules,
        evaluations=spent,
        tables={"rules": columns},
    )
