"""The `ou-process` model: stabilising selection on expression, in one gene and over many."""

from functools import partial

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.arrays import Floats
from evoloom.core.model import Model
from evoloom.core.result import Output, Value
from evoloom.core.stages import LIVE, stage
from evoloom.expression.correlation import Correlations
from evoloom.expression.models import _parameters as controls
from evoloom.expression.models.ou_process_report import (
    COMPARED,
    SATURATED,
    TABLE_1_SPLIT,
    distance_columns,
    pair_summary,
    path_tables,
    table_1,
)
from evoloom.expression.optima import Optima
from evoloom.expression.simulate import Chances, expected_correlation
from evoloom.trees import Tree, random_tree, star, with_height


class OuProcess(Model, controls.SimulatesGenes):
    """How far can expression drift when selection pulls it back?

    It simulates with `simulate_expression` and measures as `ExpressionDistances` does.

    Examples
    --------
    >>> from evoloom.expression import OuProcess
    >>> round(OuProcess(rate=0.01).run(within=0.02).summary["half_life"], 1)
    69.3
    """

    rate = controls.rate()
    strength = controls.strength(advanced=False)
    optimum_share = controls.optimum_share()
    split_time = p.number(
        TABLE_1_SPLIT,
        "Split time of a pair",
        soft=(0, 400),
        bounds=(0, 1e5),
        unit="My",
        symbol="t",
        doc="How long ago the two species whose genes are compared had a common ancestor.",
    )
    tree_shape = controls.tree_shape(advanced=False)
    tissue_age = p.optional(
        "Age of the tissue",
        soft=(0, 1000),
        bounds=(0, 1e6),
        none="ancient",
        unit="My",
        symbol="τ",
        doc="How long before the root the tissue arose. An ancient one is at equilibrium.",
    )
    species = controls.species()
    tree_age = controls.tree_age()
    genes = controls.genes()
    strength_varies = controls.strength_varies()
    strength_shape = controls.strength_shape()
    noise_share = controls.noise_share()
    start = p.number(
        0,
        "Paths start from",
        soft=(-6, 6),
        bounds=(-1e3, 1e3),
        symbol="x₀ − μ",
        advanced=True,
        doc="How far from its optimum the gene begins, in log₂ units.",
    )
    duration = p.number(
        1000,
        "Paths last",
        soft=(10, 5000),
        bounds=(0.001, 1e6),
        log=True,
        unit="My",
        advanced=True,
        doc="Over a long time selection keeps the paths together, while free ones spread "
        "without end.",
    )
    path_count = p.integer(
        12,
        "Paths",
        bounds=(1, 50),
        advanced=True,
        doc="How many independent histories of one gene are drawn.",
    )
    seed = p.seed()

    presets = {
        **{
            f"Human–macaque {tissue.lower()}": {
                "rate": float(f"{rate / 1000:.4g}"),
                "optimum_share": share,
            }
            for tissue, rate, share in zip(
                *map(table_1().__getitem__, ("tissue", "rate", "pi")), strict=True
            )
        },
        "A young tissue": {"tissue_age": 10, "start": 4},
        "Saturation": {"rate": 0.015},
    }

    def correlation_at(self, split_time: Floats | float, root: float) -> Floats:
        origin = None if self.tissue_age is None else root + self.tissue_age
        return expected_correlation(
            split_time, self.rate, self.optimum_share, self.noise_share, origin
        )

    # What is random has stages of its own, so that moving the rate draws nothing again.
    @stage(cost=LIVE)
    def shocks(self, rng: np.random.Generator) -> Output[Floats]:
        return Output(rng.standard_normal((self.path_count, 150)))

    @stage(cost=LIVE)
    def paths(self, shocks: Floats) -> Output[None]:
        times = np.linspace(0, self.duration, shocks.shape[1] + 1)
        summary = {
            "half_life": Value(np.log(2) / self.rate, "Half-life", "My"),
            "stationary_sd": Value(self.strength**-0.5, "SD at equilibrium", "log₂ units"),
        }
        tables = path_tables(times, self.rate, self.strength, self.start, shocks)
        return Output(summary=summary, tables=tables | {"table_1": table_1()})

    @stage(cost=lambda model: 2e-7 * model.genes)
    def two_species(self, rng: np.random.Generator) -> Output[tuple[Tree, Chances]]:
        tree = with_height(star(2), self.split_time)
        return Output((tree, Chances.draw(tree, rng, self.transcriptome())))

    @stage(cost=lambda model, two_species: 1e-7 * two_species[1].optima.size)
    def pair(self, two_species: tuple[Tree, Chances]) -> Output[None]:
        tree, chances = two_species
        root = max(self.tree_age, self.split_time)
        stem = None if self.tissue_age is None else self.tissue_age + root - self.split_time
        values = chances.evolve(tree, self.rate, stem).values
        summary = pair_summary(values, self.known_optima())
        truth = dict.fromkeys(COMPARED, 2 * self.rate * self.split_time)
        truth["correlation"] = float(self.correlation_at(self.split_time, root))
        notes = [f"For the pair, {SATURATED}."] if summary["variable_mu"].value is None else []
        if self.tissue_age is not None:
            notes.append("The distances assume equilibrium, so a young tissue inflates them.")
        shown = {"first": values[:1500, 0], "second": values[:1500, 1]}
        return Output(summary=summary, tables={"pair": shown}, notes=notes, truth=truth)

    def known_optima(self) -> Optima:
        return Optima(self.optimum_share, 1 - self.noise_share)

    @stage(
        cost=lambda model: 1e-7 * model.genes * model.species,
    )
    def many_species(self, rng: np.random.Generator) -> Output[tuple[Tree, Chances]]:
        tree = random_tree(self.tree_shape, self.species, rng, self.tree_age)
        return Output(
            (tree, Chances.draw(tree, rng, self.transcriptome())), trees={"species": tree}
        )

    @stage(cost=lambda model, many_species: 3e-8 * many_species[1].shocks.size)
    def divergence(self, many_species: tuple[Tree, Chances]) -> Output[None]:
        tree, chances = many_species
        values = chances.evolve(tree, self.rate, self.tissue_age).values
        i, j = np.triu_indices(tree.n_tips, 1)
        names, ages = np.array(tree.tip_names), tree.distances()[i, j] / 2
        columns = partial(distance_columns, rate=self.rate, optima=self.known_optima())
        times = np.linspace(0, self.tree_age, 100)
        r = Correlations(values).matrix[i, j]
        labels = np.char.add(np.char.add(names[i], " and "), names[j])
        tables = {
            "pairs": {"pair": labels, **columns(ages, r)},
            "theory": columns(times, self.correlation_at(times, self.tree_age)),
            "plateau": {"correlation": [self.optimum_share * (1 - self.noise_share)]},
        }
        if self.tissue_age is not None:
            stationary = expected_correlation(
                times, self.rate, self.optimum_share, self.noise_share
            )
            tables["equilibrium"] = {"split_time": times, "correlation": stationary}
        gaps = {
            f"{table}.{column}": SATURATED
            for table in ("pairs", "theory")
            for column in ("constant_mu", "variable_mu")
        }
        return Output(tables=tables, gaps=gaps)
