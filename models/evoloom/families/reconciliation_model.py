"""The `reconciliation` model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.model import Model
from evoloom.core.progress import Progress
from evoloom.core.result import Output, Value
from evoloom.core.stages import stage
from evoloom.families import reconciliation_outputs as outputs
from evoloom.families.collection import (
    MAX_FAMILIES,
    families_with_trees,
    map_numbered,
    map_simulated,
    read_gene_trees,
)
from evoloom.families.gene_trees import MappedTree, read_gene_map, species_finder
from evoloom.families.history import DatedGeneTree, GeneHistory
from evoloom.families.likelihood import GeneTreeSet, Rates
from evoloom.families.parsimony import count_events, reconcile, with_losses
from evoloom.families.rate_fit import RateFit, estimate_rates
from evoloom.families.reconciliation_outputs import Shown
from evoloom.families.species import SpeciesTree, Wgd, species_tree
from evoloom.io.trees import read_tree
from evoloom.trees import Tree, parse_newick

_DEFAULT_SPECIES = "(((A:0.6,B:0.6):0.7,C:1.3):0.7,(D:1.1,E:1.1):0.9):0.5;"
_RATE: dict[str, Any] = {"bounds": (0, 50), "unit": "per gene", "truth": True, "simulation": True}
_RATES = ("birth_rate", "loss_rate", "transfer_rate")


def _genes(families: GeneTreeSet) -> int:
    return sum(genes.tree.n_tips for genes in families.trees)


def _seconds(families: GeneTreeSet, transfer: bool) -> float:
    """Of one likelihood over all families."""
    if transfer:
        return 1e-3 + 1e-6 * _genes(families) * families.species.size
    return 2e-4 + 2e-9 * sum(g.tree.n_tips * (g.tree.n_tips + 100) for g in families.trees)


def _collection_seconds(model: Any, data: list[Tree] | None) -> float:
    return 4e-4 * model.families if data is None else 2e-5 * sum(tree.n_tips for tree in data)


def _posterior_seconds(model: Any, shown: Shown, species: SpeciesTree, fit: RateFit) -> float:
    each = _seconds(GeneTreeSet(species, [shown.genes]), bool(fit.rates.transfer))
    return 0.02 + shown.genes.tree.n_tips * (2e-5 * model.samples + each)


def _dated_seconds(model: Any, shown: Shown, species: SpeciesTree) -> float:
    genes = shown.genes.tree.n_tips
    return 0.02 + 3e-8 * (120 + genes) ** 2 * (species.tree.n_tips + genes / 10)


class Reconciliation(Model):
    """Which duplications, losses and transfers turned one gene into this gene tree?"""

    data = p.data(
        "Gene trees",
        read_gene_trees,
        kind="gene-trees",
        doc="Newick or NEXUS, one tree for each family.",
    )
    tree = p.data(
        "Species tree file",
        read_tree,
        kind="tree",
        shown=lambda model: model.data is not None or model.tree is not None,
        doc="Rooted and dated.",
    )
    gene_map = p.data(
        "Gene-to-species map",
        read_gene_map,
        kind="gene-map",
        shown=lambda model: model.data is not None,
        doc="Two columns. Not needed if each gene's name starts or ends with its species.",
    )
    birth_rate = p.number(0.3, "Duplication", soft=(0, 1.2), symbol="λ", **_RATE)
    loss_rate = p.number(0.2, "Loss", soft=(0, 1.2), symbol="μ", **_RATE)
    transfer_rate = p.number(0, "Transfer", soft=(0, 1), symbol="τ", **_RATE)
    family = p.integer(1, "Family shown", bounds=(1, MAX_FAMILIES), soft=(1, 50))
    wgd = p.names("WGD above these species", doc="Or click a branch.")
    wgd_retention = p.number(
        0.4,
        "Kept after the WGD",
        soft=(0, 1),
        bounds=(0, 1),
        truth=True,
        simulation=True,
        shown=lambda model: bool(model.wgd),
    )
    fit_transfer = p.switch(False, "Estimate transfer", shown=lambda model: model.data is not None)
    wgd_position = p.number(
        0.5,
        "WGD's place on its branch",
        soft=(0.05, 0.95),
        bounds=(0.01, 0.99),
        advanced=True,
        shown=lambda model: bool(model.wgd),
    )
    newick = p.text(
        _DEFAULT_SPECIES,
        "Species tree",
        lines=3,
        advanced=True,
        shown=lambda model: model.tree is None,
    )
    stem = p.optional(
        "Stem length",
        soft=(0.05, 5),
        bounds=(1e-6, 1e6),
        log=True,
        advanced=True,
        doc="Automatic: the root's branch, or else a quarter of the tree's height.",
    )
    families = p.integer(
        100,
        "Simulated families",
        bounds=(1, 10_000),
        soft=(10, 1000),
        log=True,
        simulation=True,
        advanced=True,
    )
    reroot = p.switch(
        False, "Reroot rooted trees too", advanced=True, shown=lambda model: model.data is not None
    )
    polytomies = p.choice(
        "resolve",
        "Polytomies",
        {"resolve": "Resolve", "refuse": "Refuse"},
        advanced=True,
        shown=lambda model: model.data is not None,
    )
    samples = p.integer(30, "Sampled histories", bounds=(1, 2000), soft=(1, 200), advanced=True)
    ks_per_time = p.optional(
        "Ks per unit of time",
        soft=(0.001, 1),
        bounds=(1e-6, 100),
        log=True,
        advanced=True,
        doc="Puts the retention hazards on the species tree's clock. Automatic: it spans Ks 0.25.",
    )
    seed = p.seed()

    presets = {
        "Rapid turnover": {"birth_rate": 0.8, "loss_rate": 0.8},
        "Transfer": {"transfer_rate": 0.25, "birth_rate": 0.15, "families": 50},
        "A WGD": {"wgd": ("A", "B", "C"), "wgd_retention": 0.6, "birth_rate": 0.15},
    }

    @stage(
        "newick",
        "stem",
        "wgd",
        "wgd_retention",
        "wgd_position",
        "data",
        cost=0.002,
        label="species tree",
    )
    def species(self, tree: Tree | None) -> Output[SpeciesTree]:
        wgds = [Wgd(self.wgd, self.wgd_retention, self.wgd_position)] * bool(self.wgd)
        dated = species_tree(tree or parse_newick(self.newick), self.stem, wgds)
        example = self.data is not None and tree is None and self.newick == _DEFAULT_SPECIES
        return Output(
            dated,
            tables={"branches": dated.table()},
            trees={"species": dated.tree},
            choices={"wgd": dated.tree.tip_names},
            notes=["No species tree was given, so the example is used."] * example,
        )

    def _histories(self, species: SpeciesTree, count: int) -> list[GeneHistory]:
        rates = Rates(self.birth_rate, self.loss_rate, self.transfer_rate)
        return families_with_trees(species, rates, count, np.random.default_rng(self.seed))

    def _map(self, tree: Tree, number: int, species: SpeciesTree, find: Any) -> MappedTree:
        root = self.reroot or None
        return map_numbered(tree, number, species, find, root=root, polytomies=self.polytomies)

    @stage(
        *_RATES,
        "family",
        "reroot",
        "polytomies",
        "seed",
        cost=lambda model, gene_map: 0.004 + 1e-6 * len(gene_map or ()) + 2e-5 * model.family,
        label="parsimony",
    )
    def shown(self, data: list[Tree] | None, gene_map: Any, species: SpeciesTree) -> Output[Shown]:
        tables, notes, truth = {}, [], None
        counts: tuple[int | None, int | None] = None, None
        if data is None:
            history = self._histories(species, self.family)[-1]
            truth = history.observed()
            assert truth is not None
            genes, tables["true_history"] = map_simulated(truth, species), history.table()
            counts = history.event_counts()
        else:
            number = min(self.family, len(data))
            if number < self.family:
                notes.append(f"There are only {number} gene trees; the last is shown.")
            genes = self._map(data[number - 1], number, species, species_finder(species, gene_map))
        duplications, losses = count_events(genes, species)
        return Output(
            Shown(genes, truth),
            summary={
                "duplications": Value(duplications, "Fewest duplications", truth=counts[0]),
                "losses": Value(losses, "Fewest losses", truth=counts[1]),
            },
            tables={
                **tables,
                "parsimony": with_losses(reconcile(genes, species), species).table(),
            },
            trees={"genes": genes.tree},
            notes=notes,
        )

    @stage(
        *_RATES,
        "families",
        "reroot",
        "polytomies",
        "seed",
        cost=_collection_seconds,
        label="all families",
    )
    def collection(
        self, data: list[Tree] | None, gene_map: Any, species: SpeciesTree, progress: Progress
    ) -> Output[GeneTreeSet]:
        find, trees = species_finder(species, gene_map), []
        sources: Sequence[Tree | GeneHistory] = data or self._histories(species, self.families)
        for number, source in enumerate(sources, 1):
            progress(number / len(sources))
            if isinstance(source, Tree):
                trees.append(self._map(source, number, species, find))
            elif observed := source.observed():
                trees.append(map_simulated(observed, species))
        return outputs.collection_output(trees, species)

    def _with_transfer(self) -> bool:
        return self.transfer_rate > 0 if self.data is None else self.fit_transfer

    @stage(
        *_RATES,
        "wgd_retention",
        "fit_transfer",
        "data",
        cost=lambda model, collection: 0.02 + 80 * _seconds(collection, model._with_transfer()),
        label="rates",
    )
    def fit(self, collection: GeneTreeSet, progress: Progress) -> Output[RateFit]:
        simulated = self.data is None
        fit = estimate_rates(
            collection,
            transfer=self._with_transfer(),
            smallest=2 if simulated else None,
            progress=progress,
        )
        true = Rates(self.birth_rate, self.loss_rate, self.transfer_rate, self.wgd_retention)
        return outputs.rates_output(fit, true if simulated else None)

    @stage(
        cost=lambda model, collection, fit: (
            0.02 + 81 * _seconds(collection, bool(fit.rates.transfer))
        )
    )
    def surface(self, collection: GeneTreeSet, fit: RateFit, progress: Progress) -> Output[None]:
        return outputs.surface_output(collection, fit, progress)

    @stage("samples", "seed", cost=_posterior_seconds)
    def posterior(
        self, shown: Shown, species: SpeciesTree, fit: RateFit
    ) -> Output[list[DatedGeneTree]]:
        rng = np.random.default_rng([self.seed, 1])
        return outputs.posterior_output(shown, species, fit.rates, self.samples, rng)

    @stage(
        "ks_per_time",
        when=lambda model, posterior: bool(posterior),
        cost=_dated_seconds,
        label="dated history",
    )
    def hazards(
        self, shown: Shown, species: SpeciesTree, fit: RateFit, posterior: list[DatedGeneTree]
    ) -> Output[None]:
        table, history = ("true_hazards", shown.truth) if shown.truth else ("hazards", posterior[0])
        scale = self.ks_per_time or 0.25 / species.duration
        return outputs.hazards_output(table, history, species, fit.rates, scale)
