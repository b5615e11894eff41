"""The `reconciliation` model."""

from dataclasses import replace
from typing import Any

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.errors import InputError
from evoloom.core.progress import Progress
from evoloom.core.result import Output
from evoloom.core.stages import stage
from evoloom.families.branch_events import count_branch_events
from evoloom.families.branch_rates import estimate_branch_rates
from evoloom.families.gene_names import SpeciesFinder
from evoloom.families.history import DatedGeneTree
from evoloom.families.likelihood import GeneTreeSet, Rates
from evoloom.families.matrix import MatrixRates
from evoloom.families.models import _reconciliation_costs as costs
from evoloom.families.models import reconciliation_branches as branch_report
from evoloom.families.models import reconciliation_report as report
from evoloom.families.models._gene_trees import EXAMPLE_SPECIES, GeneTreeInput
from evoloom.families.models.reconciliation_report import Named, Shown
from evoloom.families.rate_fit import RateFit, estimate_rates, likelihood_surface, own_rates
from evoloom.families.readers import MAX_FAMILIES, GeneTrees
from evoloom.families.simulate import families_with_trees
from evoloom.families.species import SpeciesTree, Wgd
from evoloom.families.wgd_scan import scan_wgds
from evoloom.trees import Tree, parse_newick

_RATE: dict[str, Any] = {"bounds": (0, 50), "unit": "per gene", "truth": True, "simulation": True}


def _idle_with_transfer(model: Any) -> str:
    return "Histories are not sampled when there is transfer." if model._with_transfer() else ""


class Reconciliation(GeneTreeInput):
    """Which duplications, losses and transfers turned one gene into this gene tree?

    `map_gene_tree`, `reconcile` and `count_branch_events` find the fewest events, and `scan_wgds`
    the WGDs. `estimate_rates` and `estimate_branch_rates` fit the rates. `sample_reconciliations`,
    `dated_log_likelihood` and `qbd_log_likelihood` weigh other histories.

    Examples
    --------
    >>> from evoloom.families import Reconciliation
    >>> summary = Reconciliation(data="((A_1,B_1),(A_2,C_1));").run(within=0.01).summary
    >>> summary["duplications"], summary["losses"]
    (1, 2)
    """

    birth_rate = p.number(
        0.3,
        "Duplication",
        soft=(0, 1.2),
        symbol="λ",
        doc="How often each gene is copied within its genome, per unit of the species tree's time.",
        **_RATE,
    )
    loss_rate = p.number(
        0.2,
        "Loss",
        soft=(0, 1.2),
        symbol="μ",
        doc="How often each gene is lost, per unit of the species tree's time.",
        **_RATE,
    )
    transfer_rate = p.number(
        0,
        "Transfer",
        soft=(0, 1),
        symbol="τ",
        doc="How often each gene sends a copy to another species living at that time.",
        **_RATE,
    )
    family = p.integer(
        1,
        "Family shown",
        bounds=(1, MAX_FAMILIES),
        soft=(1, 50),
        doc="Which family of the collection is drawn, counting from 1.",
        idle=lambda model: "It is chosen by name." if model.has_data and model.find else "",
    )
    find = p.text(
        "",
        "Find a family or gene",
        with_data=True,
        doc="Draws the family of this name, such as OG0001234, or the one that holds this gene.",
    )
    wgd = p.names(
        "WGD above these species",
        doc="Puts a whole-genome duplication on the branch above these species' common ancestor. "
        "Clicking a branch does the same.",
    )
    wgd_retention = p.number(
        0.4,
        "Kept after the WGD",
        soft=(0, 1),
        bounds=(0, 1),
        truth=True,
        simulation=True,
        shown=lambda model: bool(model.wgd),
        doc="The chance that a gene keeps its extra copy from the whole-genome duplication.",
    )
    fit_transfer = p.switch(
        False,
        "Estimate transfer",
        with_data=True,
        doc="Also fit a rate of horizontal transfer, so that conflicts need not be duplications "
        "and losses.",
    )
    wgd_position = p.number(
        0.5,
        "WGD's place on its branch",
        soft=(0.05, 0.95),
        bounds=(0.01, 0.99),
        advanced=True,
        shown=lambda model: bool(model.wgd),
        doc="Near 0 the WGD is at the old end of its branch, and near 1 at the young end.",
    )
    newick = p.text(
        EXAMPLE_SPECIES,
        "Species tree",
        lines=3,
        advanced=True,
        shown=lambda model: model.tree is None,
        doc="The rooted tree in which the families evolve, in Newick, with times as lengths.",
    )
    stem = p.optional(
        "Stem length",
        soft=(0.05, 5),
        bounds=(1e-6, 1e6),
        log=True,
        advanced=True,
        doc="The time before the first speciation in which a family can already duplicate. "
        "Automatic: the root's branch, or else a quarter of the tree's height.",
    )
    families = p.integer(
        100,
        "Simulated families",
        bounds=(1, 10_000),
        soft=(10, 1000),
        log=True,
        simulation=True,
        advanced=True,
        doc="More of them narrow the intervals of the rates. Only families of two genes or more "
        "count.",
    )
    fit_families = p.integer(
        2000,
        "Families for overall rates",
        bounds=(100, MAX_FAMILIES),
        log=True,
        advanced=True,
        with_data=True,
        doc="Of a larger collection, this many of all sizes give the overall rates and a named "
        "WGD's retention. Counts, rates by branch and the scan always use every family.",
    )
    samples = p.integer(
        30,
        "Sampled histories",
        bounds=(1, 2000),
        soft=(1, 200),
        advanced=True,
        idle=_idle_with_transfer,
        doc="How many possible histories of the family shown are drawn to step through.",
    )
    ks_per_time = p.optional(
        "Ks per unit of time",
        soft=(0.001, 1),
        bounds=(1e-6, 100),
        log=True,
        advanced=True,
        idle=_idle_with_transfer,
        doc="Puts the retention hazards on the species tree's clock. Automatic: it spans Ks 0.25.",
    )
    qbd = p.switch(
        False,
        "Weigh histories under the QBD",
        advanced=True,
        idle=_idle_with_transfer,
        doc="Also scores the family shown under a model in which its genes share functions, none "
        "of which may be lost.",
    )
    functions = p.integer(
        2,
        "Functions",
        bounds=(1, 3),
        advanced=True,
        shown=lambda model: model.qbd,
        doc="How many separate functions the family must keep in every species.",
    )
    function_loss = p.number(
        0.6,
        "Loss of one function",
        soft=(0.05, 5),
        bounds=(1e-3, 20),
        log=True,
        unit="× the loss rate",
        advanced=True,
        shown=lambda model: model.qbd,
        doc="How fast a gene loses a function that another gene also has.",
    )
    seed = p.seed()

    presets = {
        "Rapid turnover": {"birth_rate": 0.8, "loss_rate": 0.8},
        "Transfer": {"transfer_rate": 0.25, "birth_rate": 0.15, "families": 50},
        "A WGD": {"wgd": ("A", "B", "C"), "wgd_retention": 0.6, "birth_rate": 0.15},
        "Find the WGD": {"wgd": ("A", "B"), "wgd_retention": 0.5, "families": 2000},
        "Shared functions": {"qbd": True, "family": 12},
    }

    @stage(cost=0.002, label="species tree")
    def species(self, data: GeneTrees | None, tree: Tree | None) -> Output[SpeciesTree]:
        wgds = [Wgd(self.wgd, self.wgd_retention, self.wgd_position)] if self.wgd else []
        theirs = data.species_tree if data and self.newick == EXAMPLE_SPECIES else None
        return self._species_output(tree or theirs or parse_newick(self.newick), self.stem, wgds)

    @stage(with_data=True, cost=costs.naming, label="species of the genes")
    def naming(
        self, data: GeneTrees, tree: Tree | None, gene_map: Any, species: SpeciesTree
    ) -> Output[SpeciesFinder]:
        none_given = tree is None and self.newick == EXAMPLE_SPECIES
        return self._naming_output(data, gene_map, species, none_given)

    @stage(cost=costs.shown, label="parsimony")
    def shown(self, data: GeneTrees, naming: SpeciesFinder, species: SpeciesTree) -> Output[Shown]:
        wanted = data.place_of(self.find) if self.find.strip() else self.family - 1
        count = len(data.trees)
        places = np.roll(np.arange(count), -min(wanted, count - 1)).tolist()
        mapped = data.mapped(places, species, naming, **self._mapping(self.fit_transfer))
        return report.first_usable_output(mapped, data.names, species, wanted)

    def _true_rates(self) -> Rates:
        return Rates(self.birth_rate, self.loss_rate, self.transfer_rate, self.wgd_retention)

    @stage(
        simulates="shown",
        cost=lambda model: 0.004 + 2e-5 * model.family,
        label="parsimony",
        stream=0,
    )
    def simulated_family(self, species: SpeciesTree, rng: np.random.Generator) -> Output[Shown]:
        history = families_with_trees(species, self._true_rates(), self.family, rng)[-1]
        return report.simulated_family_output(str(self.family), history)

    @stage(cost=costs.collection, label="all families")
    def collection(
        self, data: GeneTrees, naming: SpeciesFinder, species: SpeciesTree, progress: Progress
    ) -> Output[Named]:
        mapped = data.all_mapped(species, naming, progress, **self._mapping(self.fit_transfer))
        return report.collection_output(mapped, data.names, species)

    # It has the stream of the family shown, which is therefore one of these.
    @stage(
        simulates="collection",
        cost=lambda model: 4e-4 * model.families,
        label="all families",
        stream=0,
    )
    def simulated_families(
        self, species: SpeciesTree, rng: np.random.Generator, progress: Progress
    ) -> Output[Named]:
        histories = families_with_trees(species, self._true_rates(), self.families, rng)
        return report.simulated_families_output(histories, self._true_rates(), progress)

    def _with_transfer(self) -> bool:
        return self.fit_transfer if self.has_data else self.transfer_rate > 0

    @stage(cost=costs.by_branch, label="branches")
    def by_branch(self, collection: Named) -> Output[None]:
        families = collection.families
        events, scan = count_branch_events(families), scan_wgds(families)
        output = branch_report.events_output(collection, events, scan)
        truth = {"wgd_count": int(bool(self.wgd and self.wgd_retention))}
        return output if self.has_data else replace(output, truth=truth)

    @stage(
        when=lambda model, species: species.dated and not model._with_transfer(),
        cost=costs.branch_fit,
        label="rates by branch",
    )
    def branch_fit(
        self, collection: Named, species: SpeciesTree, progress: Progress
    ) -> Output[None]:
        try:
            rates = estimate_branch_rates(collection.families, progress)
        except InputError as error:  # the other results stand without these
            return Output(notes=[f"There are no rates by branch. {error}"])
        return branch_report.rates_output(rates, species)

    @stage(cost=0.01, label="rates")
    def fitted(self, collection: Named) -> Output[GeneTreeSet]:
        most = self.fit_families if self.has_data else self.families
        return report.sample_output(collection.families, most)

    @stage(when=lambda model, fitted: fitted.species.dated, cost=costs.fit, label="rates")
    def fit(self, fitted: GeneTreeSet, progress: Progress) -> Output[RateFit]:
        fit = estimate_rates(
            fitted,
            transfer=self._with_transfer(),
            smallest=None if self.has_data else 2,
            uneven=self.has_data,
            progress=progress,
        )
        return report.rates_output(fit, cut_guessed=self.has_data)

    @stage(when=lambda model, fit: fit is not None, cost=costs.surface)
    def surface(self, fitted: GeneTreeSet, fit: RateFit, progress: Progress) -> Output[None]:
        birth, death, change = likelihood_surface(fitted, fit, progress)
        table = {"birth": birth, "death": death, "log_likelihood_change": change}
        return Output(tables={"surface": table})

    @stage(when=lambda model, fit: fit is not None, cost=costs.posterior)
    def posterior(
        self, shown: Shown, species: SpeciesTree, fit: RateFit, rng: np.random.Generator
    ) -> Output[list[DatedGeneTree]]:
        rates = own_rates(shown.genes, species, fit.rates)
        return report.posterior_output(shown, species, rates, self.samples, rng)

    @stage(when=lambda model, posterior: bool(posterior), cost=costs.hazards, label="dated history")
    def hazards(
        self, shown: Shown, species: SpeciesTree, fit: RateFit, posterior: list[DatedGeneTree]
    ) -> Output[None]:
        table, history = ("true_hazards", shown.truth) if shown.truth else ("hazards", posterior[0])
        scale = self.ks_per_time or 0.25 / species.duration
        rates = own_rates(shown.genes, species, fit.rates)
        try:
            return report.hazards_output(table, history, species, rates, scale)
        except InputError as error:  # one large family must not cost the others their rates
            return Output(notes=[f"The hazards are not compared for this family. {error}"])

    @stage(
        when=lambda model, posterior: model.qbd and bool(posterior),
        cost=costs.shared_functions,
        label="QBD",
    )
    def shared_functions(
        self, shown: Shown, species: SpeciesTree, fit: RateFit, posterior: list[DatedGeneTree]
    ) -> Output[None]:
        own = own_rates(shown.genes, species, fit.rates)
        rates = MatrixRates(own.birth, own.death, self.function_loss * own.death)
        return report.qbd_output(shown, species, posterior, self.functions, rates)
