"""The `tissue-quartet` model: do samples group by tissue, or by species?"""

from dataclasses import dataclass

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.arrays import Floats
from evoloom.core.errors import InputError
from evoloom.core.result import Output, Value
from evoloom.core.stages import stage
from evoloom.expression.models import controls
from evoloom.expression.models.base import (
    DATED_AMNIOTES,
    GENOME,
    Measured,
    TableModel,
    estimate,
    genome_of,
    has_data,
)
from evoloom.expression.profiles import choose, profiles, species_with
from evoloom.expression.rates import QUARTET_CONTRASTS, Estimates, tissue_quartet
from evoloom.expression.readers import read_species_tree
from evoloom.expression.simulate import simulate_at_distances
from evoloom.numerics.normal import Z95
from evoloom.trees import Tree

SPLITS = {"development": "Between tissues, γD", "evolution": "Between species, γE"}
SIMULATED_SPLITS = np.array([0, 10, 30, 90, 180, 300.0])
_SATURATED = "a correlation is at or below π, so the distance is saturated"


@dataclass(frozen=True, eq=False)
class Quartets:
    """For each partner of the species `first`, the (genes, 4) columns A1, A2, B1 and B2."""

    first: str
    second: str
    tissues: tuple[str, str]
    values: dict[str, Floats]
    split_times: dict[str, float]
    share: float
    true_distances: Floats | None = None


class TissueQuartet(TableModel):
    """Is a tissue more like the same tissue in another species, or another tissue of its own?"""

    tree = p.data(
        "Species tree",
        read_species_tree,
        kind="expression-tree tree",
        advanced=True,
        shown=has_data,
        doc="Dated. It only places the other species along a time axis.",
    )
    first = p.name("First species", shown=has_data)
    second = p.name("Second species")
    tissue = p.name("First tissue", shown=has_data)
    other_tissue = p.name("Second tissue", shown=has_data)
    tissue_divergence = p.number(
        0.3,
        "Tissues' own distance",
        soft=(0, 2),
        bounds=(0, 20),
        simulation=True,
        truth=True,
        doc="How far apart the two tissues already were in the ancestor of all the species.",
    )
    concerted = p.number(
        0.5,
        "Change that is shared",
        soft=(0, 1),
        bounds=(0, 1),
        simulation=True,
        truth=True,
        doc="The share of a lineage's change in expression that affects both tissues alike.",
    )
    rate = controls.rate(0.001)
    genes = controls.genes(advanced=False)
    optimum_share = controls.optimum_share(advanced=True, truth=False)
    pi = controls.assumed_share()
    strength = controls.strength()
    strength_varies = controls.strength_varies()
    strength_shape = controls.strength_shape()
    noise_share = controls.noise_share()
    seed = p.seed()

    presets = {
        f"Brain and {other.lower()}": {
            **DATED_AMNIOTES,
            "first": "Human",
            "second": "Mouse",
            "tissue": "Brain",
            "other_tissue": other,
        }
        for other in ("Testis", "Cerebellum")
    } | {"Tissues that evolve as one": {"concerted": 0.95, "tissue_divergence": 0.05}}

    @stage(
        *GENOME,
        "rate",
        "tissue_divergence",
        "concerted",
        "second",
        "seed",
        cost=lambda model: 1e-6 * model.genes,
        when=lambda model, measured: measured is None,
    )
    def simulated(self, measured: None) -> Output[Quartets]:
        ages, names = SIMULATED_SPLITS.repeat(2), [*"BCDEF"]
        species, tissue = np.divmod(np.arange(ages.size), 2)
        paths = 2 * np.maximum.outer(ages, ages) * (species != species[:, None])
        # What is not shared has built up in each tissue on its own ever since the root.
        across = self.tissue_divergence + self.rate * (
            self.concerted * paths + (1 - self.concerted) * 2 * ages.max()
        )
        distances = np.where(tissue == tissue[:, None], self.rate * paths, across)
        values = simulate_at_distances(distances, np.random.default_rng(self.seed), genome_of(self))
        columns = {name: [0, 1, 2 * k, 2 * k + 1] for k, name in enumerate(names, 1)}
        second = choose(self.second or "D", names, "species")
        quartets = Quartets(
            "A",
            second,
            ("tissue 1", "tissue 2"),
            {name: values[:, four] for name, four in columns.items()},
            dict(zip(names, SIMULATED_SPLITS[1:], strict=True)),
            self.optimum_share,
            distances[np.ix_(columns[second], columns[second])],
        )
        return Output(quartets, choices={"second": names}, chosen={"second": second})

    @stage(
        "first",
        "second",
        "tissue",
        "other_tissue",
        "pi",
        cost=lambda model, measured: 0.016 + 5e-8 * measured.samples.values.size,
        when=lambda model, measured: measured,
    )
    def observed(self, measured: Measured, tree: Tree | None) -> Output[Quartets]:
        samples = measured.samples
        tissue = choose(self.tissue, samples.tissues, "tissue")
        if not (others := [name for name in samples.tissues.tolist() if name != tissue]):
            raise InputError("Two tissues are needed. Name columns as Species_Tissue_Replicate.")
        tissues = (tissue, choose(self.other_tissue, others, "second tissue"))
        if len(species := species_with(samples, *tissues)) < 2:
            raise InputError(
                f"Fewer than two species have both {' and '.join(tissues)}. Change one."
            )
        first = choose(self.first, species, "species with both tissues called")
        partners = [name for name in species if name != first]
        second = choose(self.second, partners, "second species with both tissues called")
        values, times, notes = {}, {}, tuple[str, ...]()
        for partner in partners:
            columns = [(name, organ) for name in (first, partner) for organ in tissues]
            found = profiles(samples, columns, measured.scale, measured.minimum)
            values[partner], notes = found.values, found.notes if partner == second else notes
        if tree and tree.has_lengths and set(species) <= set(tree.tip_names):
            paths = tree.distances()[tree.index(first)]
            times = {name: paths[tree.index(name)] / 2 for name in partners}
        return Output(
            Quartets(first, second, tissues, values, times, self.pi),
            notes=notes,
            choices={"first": species, "second": partners},
            chosen={"first": first, "second": second, "tissue": tissue, "other_tissue": tissues[1]},
        )

    @stage(
        cost=lambda model, simulated, observed: (
            1e-7 * sum(v.size for v in (simulated or observed).values.values())
        )
    )
    def quartet(self, simulated: Quartets | None, observed: Quartets) -> Output[None]:
        data = simulated or observed
        fits = {name: tissue_quartet(values, data.share) for name, values in data.values.items()}
        fit, truths = fits[data.second], data.true_distances
        summary = {
            name: estimate(
                *fit[name],
                label,
                None if truths is None else float(np.vdot(QUARTET_CONTRASTS[name], truths)),
            )
            for name, label in SPLITS.items()
        }
        rows = [(name, split) for split in SPLITS for name in fits]
        length, error = np.array([fits[name][split] for name, split in rows]).T
        names = [name for name, _ in rows]
        partners = {
            "species": names,
            "split": [SPLITS[split] for _, split in rows],
            "length": length,
            "low": length - Z95 * error,
            "high": length + Z95 * error,
        }
        if data.split_times:
            partners["split_time"] = [data.split_times[name] for name in names]
        gaps = {f"partners.{column}": _SATURATED for column in ("length", "low", "high")}
        if np.isnan(fit["development"][0]):
            notes = [f"For this quartet {_SATURATED}."]
            return Output(summary=summary, tables={"partners": partners}, notes=notes, gaps=gaps)
        difference, error = fit["excess"]
        verdict = (
            "Unclear"
            if abs(difference) < Z95 * error
            else "Tissue"
            if difference > 0
            else "Species"
        )
        summary["grouping"] = Value(verdict, "Samples group by")
        labels = [
            f"{name} {tissue}" for name in (data.first, data.second) for tissue in data.tissues
        ]
        return Output(
            summary=summary, tables={"partners": partners, **_box(fit, labels)}, gaps=gaps
        )


def _box(fit: Estimates, labels: list[str]) -> dict[str, dict[str, Floats | list[str]]]:
    """The quartet drawn to scale: tissues left and right, species above and below."""
    width, height = (max(fit[name][0], 0) for name in SPLITS)
    lengths, errors = np.array([fit[tip] for tip in ("a1", "a2", "b1", "b2")]).T
    outward = np.array([[-1, 1], [1, 1], [-1, -1], [1, -1]])
    corners = outward * [width, height] / 2
    tips = corners + outward * np.maximum(lengths, 0)[:, None] / np.sqrt(2)
    x, y = np.concatenate([corners[[0, 1, 2, 3, 0, 2, 1, 3]], np.c_[corners, tips].reshape(8, 2)]).T
    parts = np.repeat([*SPLITS.values(), "Each sample's own"], [4, 4, 8])
    return {
        "box": {"part": parts, "edge": np.arange(16.0) // 2, "x": x, "y": y},
        "tips": {
            "sample": labels,
            "length": lengths,
            "se": errors,
            "x": tips[:, 0],
            "y": tips[:, 1],
        },
    }
