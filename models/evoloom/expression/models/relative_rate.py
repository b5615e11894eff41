"""The `relative-rate` model: has expression changed faster in one lineage than in another?"""

from itertools import product

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.arrays import Floats
from evoloom.core.errors import InputError
from evoloom.core.progress import Progress
from evoloom.core.result import Output, Value
from evoloom.core.sources import Published
from evoloom.core.stages import stage
from evoloom.expression.correlation import MIN_GENES, Correlations
from evoloom.expression.models import controls
from evoloom.expression.models.base import (
    AMNIOTES,
    GENOME,
    Measured,
    TableModel,
    estimate,
    gene_names,
    genome_of,
    has_data,
    one_tissue,
)
from evoloom.expression.profiles import Profiles, choose, profiles
from evoloom.expression.rates import null_statistics, published_rate_z, relative_rate_test
from evoloom.expression.readers import listed, read_gene_sets
from evoloom.expression.simulate import simulate_expression
from evoloom.numerics.normal import Z95
from evoloom.trees import Tree

ROLES = ("first", "second", "outgroup")
_APES = {**AMNIOTES, "first": "Human", "second": "Chimpanzee", "outgroup": "Macaque"}


def _triplet(lengths: Floats, names: tuple[str, ...]) -> Tree:
    """Two sisters and an outgroup, whose branch is split at the root."""
    first, second, outgroup = lengths
    stem = max(outgroup - (first + second) / 2, 0) / 2
    return Tree.from_parents(
        [3, 3, 4, 4, -1], [first, second, outgroup - stem, stem, np.nan], names
    )


class RelativeRate(TableModel):
    """Has expression changed faster in one lineage than in its sister?"""

    tissue = p.name("Tissue", shown=has_data)
    first = p.name("First species", symbol="A", shown=has_data)
    second = p.name("Second species", symbol="B", shown=has_data)
    outgroup = p.name("Outgroup", symbol="C", shown=has_data)
    gene_sets = p.data(
        "Gene sets",
        read_gene_sets,
        kind="gene-sets",
        shown=has_data,
        doc="A list of genes, or genes with a 0/1 column for each set. By default, all genes.",
    )
    gene_set = p.name("Set to test", shown=lambda model: model.gene_sets is not None)
    rate_ratio = p.number(
        1.5,
        "Rate of A over B",
        soft=(0.25, 4),
        bounds=(0.01, 100),
        log=True,
        simulation=True,
        truth=True,
    )
    rate = controls.rate()
    split_time = p.number(
        29,
        "Split of A and B",
        soft=(1, 200),
        bounds=(0.001, 1e4),
        log=True,
        unit="My",
        simulation=True,
    )
    genes = controls.genes(advanced=False)
    outgroup_lead = p.number(
        60,
        "Outgroup split before",
        soft=(0, 300),
        bounds=(0, 1e4),
        unit="My",
        simulation=True,
        advanced=True,
    )
    optimum_share = controls.optimum_share(advanced=True, truth=False)
    pi = controls.assumed_share()
    strength = controls.strength()
    strength_varies = controls.strength_varies()
    strength_shape = controls.strength_shape()
    noise_share = controls.noise_share()
    null_runs = p.integer(
        1000, "Null simulations", bounds=(0, 20_000), soft=(0, 2000), advanced=True
    )
    seed = p.seed()

    presets = {
        "Human and chimpanzee brain": {**_APES, "tissue": "Brain"},
        "Human and chimpanzee testis": {**_APES, "tissue": "Testis"},
        "Nervous-system genes": {
            **_APES,
            "tissue": "Brain",
            "gene_sets": Published("amniote-gene-sets"),
            "gene_set": "nervous_system",
        },
        "Equal rates": {"rate_ratio": 1},
    }

    @stage(
        *GENOME,
        "rate",
        "rate_ratio",
        "split_time",
        "outgroup_lead",
        "seed",
        cost=lambda model: 4e-7 * model.genes,
        when=lambda model, measured: measured is None,
    )
    def simulated(self, measured: None) -> Output[tuple[Profiles, Floats, float]]:
        times = self.split_time * np.array([self.rate_ratio, 1, 1]) + [0, 0, 2 * self.outgroup_lead]
        tree = _triplet(self.rate * times, ("A", "B", "C"))
        values = simulate_expression(
            tree, 1.0, np.random.default_rng(self.seed), genome_of(self)
        ).values
        found = Profiles(gene_names(self.genes), tree.tip_names, values)
        return Output((found, self.rate * times, self.optimum_share))

    @stage(*ROLES, "tissue", "gene_set", cost=0.02, when=lambda model, measured: measured)
    def triplet(
        self, measured: Measured, gene_sets: dict[str, frozenset[str]] | None
    ) -> Output[Profiles]:
        tissue, species, notes = one_tissue(measured, self.tissue)
        if len(species) < 3:
            raise InputError(f"Three species are needed, but the table has only {listed(species)}.")
        given = [getattr(self, role) for role in ROLES]
        names = [name and choose(name, species, f"{tissue} sample of".strip()) for name in given]
        if len({*filter(None, names)}) < 3 - names.count(None):
            raise InputError("The two species and the outgroup must all differ.")
        if None in names:
            everyone = profiles(
                measured.samples, [(name, tissue) for name in species], measured.scale
            )
            names = _fill_roles(names, species, Correlations(everyone.values).matrix)
            notes.append(
                "Species not named were chosen by similarity. Check that C is an outgroup."
            )
        found = profiles(
            measured.samples, [(name, tissue) for name in names], measured.scale, measured.minimum
        )
        chosen = {"tissue": tissue or None, **dict(zip(ROLES, names, strict=True))}
        choices, notes = dict.fromkeys(ROLES, species), [*notes, *found.notes]
        if gene_sets:
            choices["gene_set"] = [*gene_sets]
            chosen["gene_set"] = name = choose(self.gene_set, gene_sets, "gene set")
            kept = np.isin(found.genes, [*gene_sets[name]])
            matched = (
                f"{kept.sum():,} of the {len(gene_sets[name]):,} names in {name} are usable genes."
            )
            if kept.sum() < MIN_GENES:
                raise InputError(f"{matched} {MIN_GENES} are needed; use the table's gene names.")
            found = Profiles(found.genes[kept], found.species, found.values[kept])
            notes.append(matched)
        return Output(found, notes=notes, choices=choices, chosen=chosen)

    @stage("pi", cost=0.004)
    def test(
        self, simulated: tuple[Profiles, Floats, float] | None, triplet: Profiles
    ) -> Output[tuple[Profiles, float]]:
        found, truth, share = simulated or (triplet, None, self.pi)
        test, published = (
            relative_rate_test(found.values, share),
            published_rate_z(found.values, share),
        )
        lengths, errors = np.array([test.estimates[role] for role in ROLES]).T
        true_difference = None if truth is None else truth[0] - truth[1]
        faster = found.species[0 if test.z > 0 else 1] if test.p_value < 0.05 else "Neither"
        summary = {
            "z": Value(test.z, "Z"),
            "p_value": Value(test.p_value, "p, two-sided"),
            "difference": estimate(*test.estimates["difference"], "Difference Δ", true_difference),
            "faster": Value(faster, "Faster, at 5%"),
            "z_as_published": Value(None if np.isnan(published) else published, "Z as published"),
            "genes": Value(len(found.genes), "Genes used"),
        }
        notes = ["The published variance is negative here, so it gives no Z."] * bool(
            np.isnan(published)
        )
        if np.isnan(lengths).any():
            notes.append("A correlation is at or below π, so the lengths are saturated. Z stands.")
            return Output((found, share), summary=summary, notes=notes)
        if lengths[2] < min(lengths[:2]):
            notes.append(
                "The outgroup's branch is the shortest. Is it really outside the other two?"
            )
        margins = Z95 * errors
        branches = {
            "species": found.species,
            "length": lengths,
            "low": lengths - margins,
            "high": lengths + margins,
        }
        return Output(
            (found, share),
            summary=summary,
            tables={"branches": branches | ({} if truth is None else {"true_length": truth})},
            trees={"estimate": _triplet(np.maximum(lengths, 0), found.species)},
            notes=notes,
        )

    @stage(
        "null_runs",
        "seed",
        cost=lambda model: 0.016 + 2e-4 * model.null_runs,
        when=lambda model: model.null_runs > 0,
        label="null distribution",
    )
    def null(self, test: tuple[Profiles, float], progress: Progress) -> Output[None]:
        found, share = test
        rng = np.random.default_rng([self.seed, 1])
        statistics = null_statistics(found.values, share, self.null_runs, rng, progress)
        edges, names = np.linspace(-6, 6, 31), ("Corrected", "As published")
        counts = [np.histogram(z[~np.isnan(z)].clip(-5.99, 5.99), edges)[0] for z in statistics]
        z, rejected = np.linspace(-6, 6, 121), (np.abs(statistics) > Z95).mean(axis=1)
        margin = Z95 * np.sqrt(rejected * (1 - rejected) / self.null_runs)
        return Output(
            tables={
                "null": {
                    "test": np.repeat(names, 30),
                    "left": np.tile(edges[:-1], 2),
                    "right": np.tile(edges[1:], 2),
                    "density": np.ravel(counts) / (self.null_runs * 0.4),
                },
                "normal": {"z": z, "density": np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)},
                "rejections": {
                    "test": names,
                    "percent": 100 * rejected,
                    "low": 100 * (rejected - margin).clip(0),
                    "high": 100 * (rejected + margin),
                    "percent_undefined": 100 * np.isnan(statistics).mean(axis=1),
                },
            }
        )


def _fill_roles(names: list[str], species: list[str], r: Floats) -> list[str]:
    """The most alike pair, and the outgroup that is nearest while clearly outside it."""
    options = [
        [species.index(name)] if name else [i for i, s in enumerate(species) if s not in names]
        for name in names
    ]
    pairs = [(a, b) for a, b in product(*options[:2]) if a != b]
    a, b = max(pairs, key=lambda pair: r[pair])
    others = [c for c in options[2] if c not in (a, b)]
    outside = [c for c in others if 1 - max(r[a, c], r[b, c]) > 2 * (1 - r[a, b])]
    c = max(outside, key=lambda c: r[a, c]) if outside else min(others, key=lambda c: r[a, c])
    return [species[a], species[b], species[c]]
