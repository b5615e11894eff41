"""The `reconciliation` model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.errors import InputError, check_limit
from evoloom.core.model import Model
from evoloom.core.progress import Progress
from evoloom.core.result import Output, Playback, Step, Value
from evoloom.core.stages import stage
from evoloom.families.dated_likelihood import dated_log_likelihood, in_units
from evoloom.families.gene_trees import MappedTree, map_gene_tree, read_gene_map, species_finder
from evoloom.families.history import (
    DUPLICATION,
    EVENTS,
    LOSS,
    SPECIATION,
    WGD,
    DatedGeneTree,
    GeneHistory,
    simulate_families,
)
from evoloom.families.likelihood import GeneTreeSet, Rates, speciation_posteriors
from evoloom.families.parsimony import count_events, reconcile, with_losses
from evoloom.families.rate_fit import RateFit, estimate_rates
from evoloom.families.sampling import sample_reconciliations
from evoloom.families.species import SpeciesTree, Wgd, species_tree
from evoloom.io.trees import read_tree, read_trees
from evoloom.retention import MECHANISMS, Hazard, exponential_loss, typical_hazard
from evoloom.trees import Tree, parse_newick

MAX_FAMILIES = 50_000
_DEFAULT_SPECIES = "(((A:0.6,B:0.6):0.7,C:1.3):0.7,(D:1.1,E:1.1):0.9):0.5;"
_RATE: dict[str, Any] = {"bounds": (0, 50), "unit": "per gene", "truth": True, "simulation": True}
_RATES = ("birth_rate", "loss_rate", "transfer_rate")
_DATED = ("neofunctionalization", "subfunctionalization", "dosage", "transition", "chain")
_LABELS = {
    "birth": "Duplication rate",
    "death": "Loss rate",
    "transfer": "Transfer rate",
    "retention": "Kept after the WGD",
}


def read_gene_trees(source: Any) -> list[Tree]:
    """Gene trees from a Newick or NEXUS file, text, a Tree or a list of those."""
    many = isinstance(source, list | tuple)
    trees = [t for one in (source if many else [source]) for t in read_trees(one, MAX_FAMILIES + 1)]
    check_limit(len(trees), MAX_FAMILIES, "Gene trees", "Use a sample of them.")
    return trees


@dataclass(frozen=True, eq=False)
class _Shown:
    genes: MappedTree
    truth: DatedGeneTree | None


def _genes(families: GeneTreeSet) -> int:
    return sum(genes.tree.n_tips for genes in families.trees)


def _seconds(families: GeneTreeSet, transfer: bool) -> float:
    """Of one likelihood over all families."""
    if transfer:
        return 1e-3 + 1e-6 * _genes(families) * families.species.size
    return 2e-4 + 2e-9 * sum(g.tree.n_tips * (g.tree.n_tips + 100) for g in families.trees)


def _collection_seconds(model: Any, data: list[Tree] | None) -> float:
    return 4e-4 * model.families if data is None else 2e-5 * sum(tree.n_tips for tree in data)


def _posterior_seconds(model: Any, shown: _Shown, species: SpeciesTree, fit: RateFit) -> float:
    each = _seconds(GeneTreeSet(species, [shown.genes]), bool(fit.rates.transfer))
    return 0.02 + shown.genes.tree.n_tips * (2e-5 * model.samples + each)


def _dated_seconds(model: Any, shown: _Shown, species: SpeciesTree) -> float:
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
        """The first `count` families that have two genes or more; the same whatever `count` is."""
        rng = np.random.default_rng(self.seed)
        found: list[GeneHistory] = []
        for _ in range(200 + count):
            batch = simulate_families(
                species, self.birth_rate, self.loss_rate, 64, rng, transfer=self.transfer_rate
            )
            found += [batch[i] for i in np.flatnonzero(batch.sizes() >= 2)[: count - len(found)]]
            if len(found) == count:
                return found
        raise InputError("Almost every family dies out. Lower the loss rate.")

    def _map(self, tree: Tree, number: int, species: SpeciesTree, find: Any) -> MappedTree:
        try:
            return map_gene_tree(
                tree, species, find, root=self.reroot or None, polytomies=self.polytomies
            )
        except InputError as error:
            raise InputError(f"Gene tree {number}: {error}") from None

    @stage(
        *_RATES,
        "family",
        "reroot",
        "polytomies",
        "seed",
        cost=lambda model, gene_map: 0.004 + 1e-6 * len(gene_map or ()) + 2e-5 * model.family,
        label="parsimony",
    )
    def shown(self, data: list[Tree] | None, gene_map: Any, species: SpeciesTree) -> Output[_Shown]:
        tables, notes, truth = {}, [], None
        counts: list[int | None] = [None, None]
        if data is None:
            history = self._histories(species, self.family)[-1]
            truth = history.observed()
            assert truth is not None
            genes, tables["true_history"] = _mapped(truth, species), history.table()
            counts = [
                int(np.isin(history.event, kinds).sum()) for kinds in ([DUPLICATION, WGD], LOSS)
            ]
        else:
            number = min(self.family, len(data))
            notes = [f"There are only {number} gene trees; the last is shown."] * (
                number < self.family
            )
            genes = self._map(data[number - 1], number, species, species_finder(species, gene_map))
        duplications, losses = count_events(genes, species)
        return Output(
            _Shown(genes, truth),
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
                trees.append(_mapped(observed, species))
        duplications, losses = np.array([count_events(genes, species) for genes in trees]).T
        changes = {
            "rooted by fewest events": sum(genes.rerooted for genes in trees),
            "had polytomies resolved, closest species first": sum(
                genes.resolved for genes in trees
            ),
        }
        table = {
            "family": np.arange(len(trees)) + 1,
            "genes": [g.tree.n_tips for g in trees],
            "duplications": duplications,
            "losses": losses,
        }
        return Output(
            GeneTreeSet(species, trees),
            tables={"families": table},
            notes=[f"Gene trees {what}: {count:,}." for what, count in changes.items() if count],
        )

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
        summary = {
            f"fitted_{name}": Value(
                getattr(fit.rates, name),
                _LABELS[name],
                "",
                interval,
                truth=getattr(true, name) if simulated else None,
            )
            for name, interval in fit.intervals.items()
        }
        notes = [
            f"{_LABELS[name]}: no interval, as it is at a bound or not fixed by these trees."
            for name, interval in fit.intervals.items()
            if interval is None
        ]
        if not simulated:
            notes.append(f"Rates allow for families of under {fit.smallest} genes being left out.")
        notes += ["The search for the rates did not converge."] * (not fit.converged)
        return Output(
            fit,
            {**summary, "log_likelihood": Value(fit.log_likelihood, "Log-likelihood")},
            notes=notes,
        )

    @stage(
        cost=lambda model, collection, fit: (
            0.02 + 81 * _seconds(collection, bool(fit.rates.transfer))
        )
    )
    def surface(self, collection: GeneTreeSet, fit: RateFit, progress: Progress) -> Output[None]:
        def axis(name: str) -> Any:
            rate = getattr(fit.rates, name)
            low, high = fit.intervals[name] or (rate, rate)
            reach = np.clip(np.log(high / low), 0.05, 2) if high > low else 2
            return rate * np.exp(np.linspace(-reach, reach, 9))

        births, deaths = (a.ravel() for a in np.meshgrid(axis("birth"), axis("death")))
        limit, heights = 60 / collection.species.duration, []
        for done, (birth, death) in enumerate(zip(births, deaths, strict=True)):
            progress(done / births.size)
            rates = fit.rates._replace(birth=min(birth, limit), death=min(death, limit))
            heights.append(
                collection.log_likelihoods(rates, fit.smallest).sum() - fit.log_likelihood
            )
        return Output(
            tables={"surface": {"birth": births, "death": deaths, "log_likelihood_change": heights}}
        )

    @stage(
        "samples",
        "seed",
        cost=_posterior_seconds,
        label="posterior",
    )
    def posterior(
        self, shown: _Shown, species: SpeciesTree, fit: RateFit
    ) -> Output[list[DatedGeneTree]]:
        genes, inner = shown.genes, slice(shown.genes.tree.n_tips, None)
        chance = 1 - speciation_posteriors(genes, species, fit.rates)[inner]
        nodes = {
            "node": np.arange(genes.tree.n_nodes)[inner],
            "value": chance,
            "parsimony": np.array(EVENTS)[reconcile(genes, species).event[inner]],
        }
        if shown.truth is not None:
            nodes["true_event"] = np.array(EVENTS)[shown.truth.event[inner]]
        nodes["label"] = np.where(nodes["parsimony"] == EVENTS[SPECIATION], "S", "D")
        if fit.rates.transfer:
            return Output(
                [],
                tables={"nodes": nodes},
                notes=["Histories are not sampled when there is transfer."],
            )
        drawn = sample_reconciliations(
            genes, species, fit.rates, self.samples, np.random.default_rng([self.seed, 1])
        )
        steps = Playback(len(drawn), partial(_sample_step, drawn, species))
        return Output(drawn, tables={"nodes": nodes, **steps[0].tables}, steps=steps)

    @stage(
        "ks_per_time",
        when=lambda model, posterior: bool(posterior),
        cost=_dated_seconds,
        label="dated history",
    )
    def hazards(
        self, shown: _Shown, species: SpeciesTree, fit: RateFit, posterior: list[DatedGeneTree]
    ) -> Output[None]:
        history, scale = shown.truth or posterior[0], self.ks_per_time or 0.25 / species.duration
        dated, in_ks = in_units(history, replace(species, retention=fit.rates.kept(species)), scale)
        laws: dict[str, Hazard] = {"Constant, as fitted": exponential_loss(fit.rates.death / scale)}
        laws |= {MECHANISMS[name]: typical_hazard(name) for name in _DATED}
        per_time = np.count_nonzero(history.event == DUPLICATION) * np.log(scale)
        scores = {
            name: dated_log_likelihood(dated, in_ks, fit.rates.birth / scale, law) + per_time
            for name, law in laws.items()
        }
        possible = {name: score for name, score in scores.items() if np.isfinite(score)}
        table = "true_hazards" if shown.truth else "hazards"
        return Output(
            tables={table: {"hazard": list(possible), "log_density": list(possible.values())}},
            chosen={"ks_per_time": scale},
            notes=[
                f"The dated history is all but impossible under: {name}."
                for name in scores
                if name not in possible
            ],
        )


def _mapped(observed: DatedGeneTree, species: SpeciesTree) -> MappedTree:
    tree = observed.tree
    at_tips = dict(zip(tree.tip_names, observed.branch.tolist(), strict=False))
    return map_gene_tree(tree, species, at_tips.__getitem__)


def _sample_step(drawn: list[DatedGeneTree], species: SpeciesTree, index: int) -> Step:
    history = with_losses(drawn[index], species)
    duplications, losses = (
        np.isin(history.event, kinds).sum() for kinds in ([DUPLICATION, WGD], LOSS)
    )
    caption = (
        f"Sampled history {index + 1}. Duplications: {duplications}. Implied losses: {losses}."
    )
    return Step(caption, {"sample": history.table()})
