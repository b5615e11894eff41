"""The `family-qbd` model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.arrays import Floats, Ints
from evoloom.core.errors import InputError, check_limit
from evoloom.core.model import Model
from evoloom.core.progress import Progress
from evoloom.core.result import Output
from evoloom.core.stages import Generators, stage
from evoloom.families.matrix import MatrixRates
from evoloom.families.models import family_qbd_report as report
from evoloom.families.models.family_qbd_report import Counts
from evoloom.families.qbd import Qbd, exact_qbd, exact_states
from evoloom.families.qbd_fit import in_unit, likeliest_unit, rate_ladder, simulated_qbd
from evoloom.families.simulate import simulate_matrices
from evoloom.families.species import SpeciesTree, species_tree
from evoloom.io.tables import Table, read_table
from evoloom.io.trees import read_tree
from evoloom.trees import Tree, parse_newick

_RATE: dict[str, Any] = {"soft": (0.05, 3), "bounds": (0.01, 20)}
_EXAMPLE_SPECIES = "((A:1,B:1):1,C:2):0.5;"
_DOUBLINGS = 0.02, 20  # of one gene from root to tip, if the sliders are in the tree's unit
_LIKELIHOODS = 9  # about how many the search for a rate takes


def _chain_at(
    functions: int, rates: MatrixRates, largest: int, families: int, rngs: Generators, rate: float
) -> Qbd:
    trial = rates._replace(duplication=rate)
    if functions > 3:
        return simulated_qbd(
            functions, trial, largest, families, rngs()
        )  # the same draws each time
    return exact_qbd(functions, trial, largest, lumped=True)


def _log_likelihoods(
    chains: Callable[[float], Qbd], species: SpeciesTree, counts: Ints, rate: float
) -> Floats:
    return chains(rate).copy_number_likelihoods(species, counts)


class FamilyQbd(Model):
    """Can a small chain of family size and redundancy stand in for every gene's functions?

    `exact_qbd` and `simulated_qbd` build the two chains, and `interpolate_rate` estimates the
    rate of duplication from their likelihoods.

    Examples
    --------
    >>> from evoloom.families import FamilyQbd
    >>> round(FamilyQbd().run(within=0.05).summary["exact_stationary_mean"], 2)
    2.89
    """

    data = p.data(
        "Copy numbers",
        read_table,
        kind="copy-numbers",
        doc="A row for each family and a column for each species.",
    )
    functions = p.integer(
        2,
        "Functions",
        bounds=(1, 8),
        symbol="z",
        doc="The separate jobs that the family must keep. The exact chain exists for up to three.",
    )
    duplication_rate = p.number(
        0.8,
        "Duplication",
        unit="per gene",
        truth=True,
        doc="How often each gene is copied, with all the functions that it has.",
        **_RATE,
    )
    coding_rate = p.number(
        1,
        "Loss of a gene",
        unit="per gene",
        doc="How often a gene is knocked out. Selection stops this if it alone holds some "
        "function.",
        **_RATE,
    )
    regulatory_rate = p.number(
        0.6,
        "Loss of a function",
        unit="per function",
        doc="How often a gene loses one of its functions. Selection stops this if no other gene "
        "has it.",
        **_RATE,
    )
    time = p.number(
        2,
        "Time",
        soft=(0.2, 10),
        bounds=(0.01, 100),
        doc="How long after being one gene the family's size is shown, in the unit of the rates.",
    )
    max_genes = p.optional(
        "Largest size",
        soft=(10, 40),
        bounds=(9, 60),
        whole=True,
        unit="genes",
        advanced=True,
        doc="The chains allow no duplication beyond this size, so raise it if many families get "
        "there.",
    )
    simulations = p.integer(
        2000,
        "Simulated families",
        bounds=(200, 50_000),
        soft=(200, 10_000),
        log=True,
        advanced=True,
        doc="More of them make the fitted chain's rates and the simulated points more precise.",
    )
    newick = p.text(
        _EXAMPLE_SPECIES,
        "Species tree",
        lines=2,
        advanced=True,
        shown=lambda model: model.tree is None,
        doc="The dated tree on which copy numbers evolve, in Newick; the root's length is its "
        "stem.",
    )
    tree = p.data(
        "Species tree file",
        read_tree,
        kind="tree",
        describes="data",
        doc="A rooted, dated tree of the table's species, used in place of the typed one.",
    )
    family_column = p.name(
        "Column of family names",
        describes="data",
        with_data=True,
        doc="The column that identifies each family, if the guess is wrong.",
    )
    time_unit = p.optional(
        "Unit of time",
        soft=(0.1, 1000),
        bounds=(1e-6, 1e12),
        log=True,
        unit="of the tree's length",
        advanced=True,
        with_data=True,
        doc="The length of tree that the sliders' rates are per. It is 1 if they suit the tree as "
        "it is, and is otherwise fitted, as for a tree in million years.",
    )
    families = p.integer(
        40,
        "Families on the tree",
        bounds=(1, 5000),
        soft=(5, 200),
        log=True,
        simulation=True,
        advanced=True,
        doc="More of them pin the duplication rate down more closely.",
    )
    seed = p.seed()

    presets = {
        "Three functions": {"functions": 3, "duplication_rate": 0.5},
        "Six functions: fitted only": {"functions": 6, "time": 8},
        "Near instability": {"duplication_rate": 1.3, "max_genes": 40, "time": 6},
        "Twelve mammals": {
            "data": "mammal-families",
            "tree": "mammal-families-tree",
            "functions": 1,
        },
    }

    @property
    def rates(self) -> MatrixRates:
        return MatrixRates(self.duplication_rate, self.coding_rate, self.regulatory_rate)

    @property
    def largest(self) -> int:
        return self.max_genes or {1: 30, 2: 18, 3: 10}.get(self.functions, 4 * self.functions)

    def _times(self) -> Floats:
        return np.linspace(0, self.time, 21)

    def _exact_seconds(self, time: float, spans: int) -> float:
        """The time that it takes to carry one vector through the exact chain."""
        jumps = self.largest * (sum(self.rates) + self.functions * self.regulatory_rate) * time
        return (
            4e-9
            * self.functions
            * exact_states(self.functions, self.largest)
            * (jumps + 20 * spans)
        )

    @stage(
        when=lambda model: model.functions <= 3,
        cost=lambda model: 0.002 + 1.6 * model._exact_seconds(model.time, 20),
        label="exact chain",
    )
    def exact(self) -> Output[Qbd]:
        qbd = exact_qbd(self.functions, self.rates, self.largest)
        lumped = exact_qbd(self.functions, self.rates, self.largest, lumped=True)
        return report.laws_output("exact", qbd, lumped, lumped, self._times())

    def _fitted(self, rates: MatrixRates, rng: np.random.Generator, settled: bool = False) -> Qbd:
        return simulated_qbd(
            self.functions, rates, self.largest, self.simulations // 2, rng, settled=settled
        )

    @stage(
        cost=lambda model: 0.02 + 1e-5 * model.functions * model.simulations,
        label="fitted chain",
        stream=(...,),
    )
    def fitted(self, rngs: Generators) -> Output[Qbd]:
        qbd, settled = self._fitted(self.rates, rngs(0)), self._fitted(self.rates, rngs(3), True)
        return report.laws_output("fitted", qbd, qbd, settled, self._times())

    @stage(cost=0.1, stream=1)
    def simulation(self, rng: np.random.Generator) -> Output[None]:
        runs = simulate_matrices(
            self.functions, self.rates, self.time, self.simulations, rng, stop_at=self.largest
        )
        return report.simulation_output(runs, self._times())

    @stage(cost=0.06, label="copy numbers")
    def counts(
        self, data: Table, tree: Tree | None, exact: Qbd | None, fitted: Qbd
    ) -> Output[Counts]:
        species = species_tree(tree or parse_newick(self.newick))
        names = species.tree.tip_names
        if tree is None and self.newick == _EXAMPLE_SPECIES and not all(map(data.find, names)):
            raise InputError(
                "These copy numbers need their species tree. Give it as “Species tree file” "
                "(tree), or type it as “Species tree” (newick)."
            )
        largest = int((exact or fitted).level.max())
        return report.usable_counts(data, species, self.family_column, largest)

    @stage(
        simulates="counts",
        cost=lambda model: 0.01 + 3e-4 * model.families,
        label="copy numbers",
        stream=2,
    )
    def simulated_counts(
        self, tree: Tree | None, exact: Qbd | None, fitted: Qbd, rng: np.random.Generator
    ) -> Output[Counts]:
        species, qbd = species_tree(tree or parse_newick(self.newick)), exact or fitted
        events = qbd.chain.exit_rates.max() * species.tree.length.sum() * self.families
        check_limit(events, 3e6, "Events to simulate", "Shorten the species tree's branches.")
        drawn = [qbd.simulate(species, rng) for _ in range(self.families)]
        return report.simulated_counts(species, drawn, self.duplication_rate)

    @stage(
        simulation=True,
        cost=lambda model, counts: (
            0.02 + 4 * model._exact_seconds(counts.species.tree.length.sum(), 20)
        ),
        label="density of a history",
    )
    def density(self, counts: Counts, exact: Qbd | None, fitted: Qbd) -> Output[None]:
        return report.history_density(exact or fitted, counts)

    def _likelihood_seconds(self, counts: Counts, unit: float, families: int) -> float:
        species = counts.species
        patterns = min(families, 6**species.tree.n_tips)
        if self.functions > 3:
            return 5e-6 * self.functions * self.simulations + 4e-4 * patterns * species.size
        vectors = min(patterns / 2, exact_states(self.functions, self.largest))
        each = self._exact_seconds(species.tree.length.sum() / unit, species.size)
        return (1 + vectors / 16) * each + 2e-7 * families * species.size

    def _chains(self, counts: Counts, rngs: Generators) -> Callable[[float], Qbd]:
        """The chain at each rate of duplication."""
        # Families far larger than any seen add much cost and next to no probability.
        largest = self.max_genes or min(self.largest, int(counts.counts.max()) + 7)
        if self.functions > 3:
            largest = self.largest
        return partial(_chain_at, self.functions, self.rates, largest, self.simulations // 2, rngs)

    def _known_unit(self, counts: Counts) -> float | None:
        if not self.has_data:
            return 1.0
        doublings = self.duplication_rate * counts.species.tree.depths().max()
        return self.time_unit or (1.0 if _DOUBLINGS[0] <= doublings <= _DOUBLINGS[1] else None)

    def _unit_seconds(self, counts: Counts) -> float:
        if self._known_unit(counts):
            return 0.0
        sample = min(len(counts.counts), 300)
        return 40 * self._likelihood_seconds(counts, counts.species.duration, sample)

    def _search_seconds(self, counts: Counts, unit: float) -> float:
        return _LIKELIHOODS * self._likelihood_seconds(counts, unit, len(counts.counts))

    @stage(cost=_unit_seconds, label="unit of time", stream=3)
    def unit(self, counts: Counts, rngs: Generators, progress: Progress) -> Output[float]:
        if known := self._known_unit(counts):
            return Output(known)
        unit = likeliest_unit(self._chains(counts, rngs), counts.species, counts.counts, progress)
        return report.unit_output(unit)

    @stage(cost=_search_seconds, label="likelihood on the tree", stream=0)
    def likelihood(
        self, counts: Counts, unit: float, rngs: Generators, progress: Progress
    ) -> Output[None]:
        species, chains = in_unit(counts.species, unit), self._chains(counts, rngs)
        log_likelihoods = partial(_log_likelihoods, chains, species, counts.counts)
        rates, scores = rate_ladder(log_likelihoods, self.duplication_rate, progress)
        return report.likelihood_output(counts, rates / unit, scores, self.duplication_rate / unit)
