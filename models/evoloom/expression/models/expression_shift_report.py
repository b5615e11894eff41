"""The genes of `expression-shift`, and the tables of one gene's fits and of all genes' tests."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evoloom.core.arrays import Array, Bools, Floats, Ints
from evoloom.core.errors import InputError
from evoloom.core.result import Output, Value, standing
from evoloom.expression.models._table import Measured
from evoloom.expression.shift import MODELS, OU, PULLS, SHIFT, Replicated, ShiftDesign, ShiftFits
from evoloom.numerics.profiles import DROP_95
from evoloom.trees import Tree

POINTS = 3000


@dataclass(frozen=True, eq=False)
class Genes:
    """(genes, samples) `values`, each sample's tip, and their summary by species."""

    names: Array
    values: Floats
    tips: Ints
    replicated: Replicated
    true_shifted: Bools | None = None

    @cached_property
    def patterns(self) -> int:
        """The number of different patterns of replicates, told apart by a weighted sum."""
        counts = self.replicated.counts
        return np.unique(counts @ np.sin(1 + np.arange(counts.shape[1]))).size


def observed_genes(measured: Measured, tree: Tree, tissue: str) -> tuple[Genes, list[str]]:
    samples = measured.samples
    kept = (samples.tissues == tissue) & np.isin(samples.species, tree.tip_names)
    tips = np.array([tree.index(name) for name in samples.species[kept]])
    values = measured.scale(samples.values[:, kept])
    replicated = Replicated.of(values, tips)
    lowest = measured.scale.of_tpm(measured.minimum) if measured.minimum else -np.inf
    usable, notes = np.ones(len(values), bool), []
    for reason, dropped in {
        "have no value in some species": ~replicated.counts.all(axis=1),
        "are the same in every species": np.ptp(replicated.means, axis=1) < 1e-9,
        f"never reach {measured.minimum:g} TPM": replicated.means.max(axis=1) < lowest,
    }.items():
        if count := (usable & dropped).sum():
            notes.append(f"{count:,} genes {reason}, and were dropped.")
        usable &= ~dropped
    if not usable.any():
        raise InputError(
            f"{' '.join(notes)} None is left. Check the table, or leave out a species."
        )
    return Genes(samples.genes[usable], values[usable], tips, replicated[usable]), notes


def replicate_table(design: ShiftDesign, genes: Genes, row: int) -> dict[str, Array]:
    """One gene's samples, in the order of the drawn tree."""
    columns = np.argsort(np.argsort(design.tree.preorder())[genes.tips], kind="stable")
    columns = columns[~np.isnan(genes.values[row, columns])]
    tips = genes.tips[columns]
    return {
        "species": np.array(design.tree.tip_names)[tips],
        "expression": genes.values[row, columns],
        "regime": np.where(design.branches[tips], "New optimum", "Old optimum"),
    }


def three_models(design: ShiftDesign, gene: Replicated) -> Output[None]:
    fits, profiles = design.fit_exactly(gene)
    pull, tree = fits.pull[SHIFT], design.tree
    exposure = design.exposure(pull)
    pulls = PULLS / design.height
    plausible = profiles >= fits.log_likelihood[OU:] - DROP_95
    lowest = np.where(plausible, pulls[:, None], fits.pull[OU:]).min(axis=0)
    highest = np.where(plausible, pulls[:, None], fits.pull[OU:]).max(axis=0)
    # If α could be 0, the species may have only begun to move towards an optimum at any distance.
    reach = exposure.max() if lowest[-1] > 0 else np.nan
    free = np.array([2, 3, 4]) + design.ratios(gene.counts).any()
    with np.errstate(divide="ignore"):
        half_life = np.where(fits.pull > 0, np.log(2) / fits.pull, np.nan)
    models = {
        "model": MODELS,
        "log_likelihood": fits.log_likelihood,
        "aic": 2 * (free - fits.log_likelihood),
        "optimum": fits.optimum,
        "new_optimum": fits.optimum + fits.displacement / np.array([np.nan, np.nan, reach]),
        "pull": fits.pull,
        "pull_status": ["", *standing(fits.pull[OU:], (0, pulls[-1]), (lowest, highest))],
        "half_life": half_life,
        "diffusion": fits.diffusion,
        "noise": fits.noise,
    }
    expected = fits.optimum[SHIFT] + fits.displacement[SHIFT] * exposure / exposure.max()
    new_optimum = fits.optimum[SHIFT] + fits.displacement[SHIFT] / reach
    return Output(
        summary={
            "log_likelihood": Value(fits.log_likelihood[SHIFT], "Log-likelihood"),
            "displacement": Value(fits.displacement[SHIFT], "Change so far"),
            "new_optimum": Value(
                new_optimum, "New optimum", status="undetermined" if np.isnan(reach) else ""
            ),
        },
        tables={
            "models": models,
            "expected": {"species": tree.tip_names, "expression": expected},
            "profile": {
                "model": np.repeat(MODELS[OU:], PULLS.size - 1),
                "pull": np.tile(PULLS[1:] / design.height, 2),
                "log_likelihood": profiles[1:].T.ravel(),
            },
            "brownian": {"log_likelihood": fits.log_likelihood[:1]},
        },
        gaps=dict.fromkeys(
            ("models.new_optimum", "models.half_life"),
            "A new optimum needs a shift and a pull clearly above 0, and α = 0 has no half-life.",
        ),
    )


def discoveries(
    samples: Genes,
    fits: ShiftFits,
    height: float,
    shift: Floats,
    selection: Floats | None,
    discovery_rate: float,
    one_gene: int,
) -> Output[None]:
    """From each gene's p-value for the `shift`, and for OU over Brownian motion once known."""
    from scipy.stats import false_discovery_control

    q_value = false_discovery_control(shift)
    called = q_value <= discovery_rate
    genes: dict[str, Array] = {
        "gene": samples.names,
        "displacement": fits.displacement[:, SHIFT],
        "p_value": shift,
        "q_value": q_value,
        "call": np.where(called, "Shifted", "Not shown to shift"),
        "pull": fits.pull[:, SHIFT],
        "pull_status": standing(fits.pull[:, SHIFT] * height, (0, PULLS[-1])),
    }
    truth = samples.true_shifted
    summary = {
        "p_value": Value(shift[one_gene], "Shift over OU, p"),
        "shifted_genes": Value(int(called.sum()), "Genes that shifted"),
    }
    if selection is not None:
        genes |= {
            "selection_p_value": selection,
            "selection_q_value": false_discovery_control(selection),
        }
        summary["selection_p_value"] = Value(selection[one_gene], "OU over Brownian, p")
    if truth is not None:
        genes["true_shifted"] = truth
        summary["true_false_discoveries"] = Value(int((called & ~truth).sum()), "Of those, false")
    order = np.argsort(shift, kind="stable")
    stride = -(-2 * order.size // POINTS)  # the strongest genes are all drawn, and the rest thinned
    shown = np.r_[order[: POINTS // 2], order[POINTS // 2 :: stride]][::-1]
    volcano = {name: genes[name] for name in ("gene", "displacement", "call")}
    volcano["evidence"] = -np.log10(np.maximum(shift, 1e-300))
    count, edges = np.histogram(shift, 20, (0, 1))
    return Output(
        summary=summary,
        tables={
            "genes": {name: column[order] for name, column in genes.items()},
            "volcano": {name: column[shown] for name, column in volcano.items()},
            "this_gene": {name: column[[one_gene]] for name, column in volcano.items()},
            "p_values": {"left": edges[:-1], "right": edges[1:], "genes": count},
        },
    )
