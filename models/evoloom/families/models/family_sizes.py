"""The `family-sizes` model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evoloom import LIVE, InputError, Model, Output, stage
from evoloom import parameters as p
from evoloom.core.errors import check_limit
from evoloom.core.progress import Progress
from evoloom.families.models import family_sizes_report as report
from evoloom.families.models.family_sizes_input import Counted, Timed, read_counts, simulated_counts
from evoloom.families.size_fit import Errors, SizeFit, fit_family_sizes, rate_groups
from evoloom.families.size_history import SizeHistory, ancestral_sizes
from evoloom.families.size_likelihood import MAX_CELLS, MAX_GENES, SELECTIONS, Selection
from evoloom.families.size_outliers import FastFamilies, fast_families
from evoloom.families.size_process import SizeProcess
from evoloom.families.size_readers import SizeTable, read_family_sizes, timed_tree, tree_of_table
from evoloom.families.species import Wgd, species_tree
from evoloom.io.trees import read_tree
from evoloom.trees import Tree, parse_newick

EXAMPLE_TREE = (
    "((((Human:7,Chimp:7):22,Macaque:29):58,(Mouse:13,Rat:13):74):7,"
    "((Dog:55,Cat:55):21,Cow:76):18);"
)
_TRUTH: dict[str, Any] = {"truth": True, "simulation": True}
_RATE: dict[str, Any] = {"soft": (2e-4, 0.01), "bounds": (1e-6, 100), "log": True, **_TRUTH}
_ROOT_SIZES = np.append(0, np.arange(1, 16) ** -1.5)  # how common each is, in a simulation
_MOST_EVENTS = 5  # per gene from the root to a tip, in a simulation
_FAST = 20.0  # times an ordinary simulated family's rates
_MAMMALS = {"data": "mammal-families", "tree": "mammal-families-tree"}


def _idle_in_cafe(model: Any) -> str:
    return "CAFE's base model has no such setting." if model.method == "cafe" else ""


def _clades(tree: Tree, names: Sequence[str]) -> list[tuple[str, ...]]:
    """Plain names make one clade together, and each name of the form A+B makes its own."""
    plain = tuple(name for name in names if name in tree.names or "+" not in name)
    joined = [tuple(name.split("+")) for name in names if name not in plain]
    return [plain, *joined] if plain else joined


class FamilySizes(Model):
    """How fast are genes gained and lost, on which branches, and which families changed too fast?

    `fit_family_sizes` estimates the rates, `ancestral_sizes` reconstructs the ancestors, and
    `fast_families` tests each family. `SizeProcess` simulates.

    Examples
    --------
    >>> from evoloom.families import FamilySizes
    >>> round(FamilySizes(families=2000).run().summary["birth_rate"], 3)
    0.002
    """

    data = p.data(
        "Family sizes",
        read_family_sizes,
        kind="copy-numbers",
        doc="A row for each family and a column for each species, as for CAFE; or OrthoFinder's "
        "folder of results, or its Orthogroups.GeneCount.tsv.",
    )
    tree = p.data(
        "Species tree file",
        read_tree,
        kind="tree",
        describes="data",
        doc="A rooted tree of the table's species, best dated. It is used in place of the typed "
        "one, or of that in OrthoFinder's folder.",
    )
    root_age = p.optional(
        "Age of the root",
        none="lengths as given",
        soft=(1, 1000),
        bounds=(1e-6, 1e10),
        log=True,
        describes="data",
        with_data=True,
        doc="Dates a tree whose lengths are not times, such as OrthoFinder's. If the age is in "
        "million years, the rates are per million years.",
    )
    family_column = p.name(
        "Column of family names",
        describes="data",
        with_data=True,
        doc="The column that identifies each family, if the guess is wrong.",
    )
    birth_rate = p.number(
        0.002,
        "Duplication",
        symbol="λ",
        unit="per gene",
        doc="How often each gene is copied in a million years, on average in ordinary families.",
        **_RATE,
    )
    loss_rate = p.number(
        0.002,
        "Loss",
        symbol="μ",
        unit="per gene",
        doc="How often each gene is lost in a million years, on average in ordinary families.",
        **_RATE,
    )
    annotation_error = p.number(
        0.01,
        "Annotation error",
        soft=(0, 0.1),
        bounds=(0, 0.3),
        doc="The chance that a gene is missed in a genome, and also that it is counted twice.",
        **_TRUTH,
    )
    method = p.choice(
        "conditional",
        "Method",
        {"conditional": "Full model", "cafe": "As in CAFE"},
        doc="CAFE's base model has one rate for gain and loss and for all families, takes every "
        "count as true, and does not allow for how the families were selected.",
    )
    clade = p.names(
        "Clade with its own rates",
        doc="These species' common ancestor, its branch and its descendants get their own rates. "
        "A name such as Mouse+Rat is a further clade. Clicking a branch does the same.",
    )
    clade_factor = p.number(
        3,
        "Duplication in that clade",
        unit="× the rest",
        soft=(0.2, 10),
        bounds=(0, 20),
        shown=lambda model: bool(model.clade),
        doc="How many times as often genes are copied in the clade as elsewhere.",
        **_TRUTH,
    )
    wgd = p.names(
        "WGD above these species",
        doc="Puts a whole-genome duplication in the middle of the branch above these species' "
        "common ancestor. A name such as Mouse+Rat is a further one.",
    )
    wgd_retention = p.number(
        0.3,
        "Kept after the WGD",
        soft=(0, 1),
        bounds=(0, 1),
        shown=lambda model: bool(model.wgd),
        doc="The chance that a gene keeps its extra copy from the whole-genome duplication.",
        **_TRUTH,
    )
    family = p.name(
        "Family to draw",
        advanced=True,
        doc="Any family's name, or click its row. At first it is the one that changed fastest.",
    )
    uneven = p.switch(
        True,
        "Families differ in rate",
        advanced=True,
        idle=_idle_in_cafe,
        doc="Fit a law of rates among families. Without it, any family faster than the one shared "
        "rate counts as too fast.",
    )
    errors: Errors = p.choice(
        "shared",
        "Errors to allow for",
        {"none": "None", "shared": "Alike in all genomes", "species": "Each genome's own"},
        advanced=True,
        idle=_idle_in_cafe,
        doc="Missed and split genes look like recent losses and duplications. Give each genome "
        "its own errors if some are much better assembled than others.",
    )
    selection: Selection = p.choice(
        "root",
        "Use families with genes",
        SELECTIONS,
        advanced=True,
        doc="Every family used is taken to have been present at the root. One that lies on one "
        "side of it may be younger, and would then add false losses.",
    )
    false_discovery_rate = p.number(
        0.05,
        "False discovery rate",
        soft=(0.01, 0.25),
        bounds=(1e-6, 0.5),
        advanced=True,
        doc="The share of the families called too fast that you accept may be ordinary.",
    )
    ordinary_limit = p.number(
        10,
        "Fastest ordinary family",
        unit="× the average",
        soft=(1.5, 30),
        bounds=(1, 60),
        log=True,
        advanced=True,
        idle=lambda model: "" if model._is_uneven() else "All ordinary families have one rate.",
        doc="A family that is surely faster than this is too fast, however unequal the others are. "
        "Lower it for a longer list.",
    )
    largest = p.integer(
        100,
        "Largest family fitted",
        unit="genes",
        soft=(20, 500),
        bounds=(2, MAX_GENES),
        log=True,
        advanced=True,
        idle=_idle_in_cafe,
        doc="Families with more genes in one species do not inform the rates, but are still "
        "reconstructed and tested. Fitting them is slow.",
    )
    families = p.integer(
        400,
        "Families",
        soft=(50, 10_000),
        bounds=(10, 200_000),
        log=True,
        simulation=True,
        advanced=True,
        doc="How many there are at the root. More of them pin the rates down more closely.",
    )
    rate_spread = p.number(
        0.4,
        "Spread of families' rates",
        symbol="σ",
        soft=(0, 1.5),
        bounds=(0, 2),
        advanced=True,
        doc="The standard deviation of the logarithm of ordinary families' rates. At 0.7, one in "
        "six is twice as fast as the middle one.",
        **_TRUTH,
    )
    fast_share = p.number(
        0.02,
        "Share of fast families",
        soft=(0, 0.1),
        bounds=(0, 0.2),
        advanced=True,
        doc="These gain and lose genes twenty times as fast as ordinary families do.",
        **_TRUTH,
    )
    newick = p.text(
        EXAMPLE_TREE,
        "Species tree",
        lines=3,
        advanced=True,
        shown=lambda model: model.tree is None,
        doc="The rooted tree of the species, in Newick, with lengths in million years.",
    )
    seed = p.seed()
    presets = {
        "Twelve mammals": _MAMMALS,
        "Twelve mammals, as in CAFE": _MAMMALS | {"method": "cafe"},
        "Poor assemblies, as in CAFE": {"annotation_error": 0.05, "method": "cafe"},
        "Rodents duplicate more": {"clade": ("Mouse", "Rat"), "families": 1500},
        "A whole-genome duplication": {"wgd": ("Dog", "Cat"), "families": 1500},
    }

    def _is_uneven(self) -> bool:
        return self.uneven and self.method != "cafe"

    @stage(cost=LIVE / 5, label="species tree")
    def species(self, data: SizeTable | None, tree: Tree | None) -> Output[Timed]:
        typed = parse_newick(self.newick)
        if data is None:
            given = tree or typed
        else:
            given = tree or (data.tree if self.newick == EXAMPLE_TREE else None) or typed
            is_example = given is typed and self.newick == EXAMPLE_TREE
            if is_example and not all(map(data.table.find, given.tip_names)):
                raise InputError(
                    "These family sizes need their species tree. Give it as “Species tree file” "
                    "(tree), type it as “Species tree” (newick), or give OrthoFinder's folder."
                )
            given = tree_of_table(given, data.table)
        timed, unit, notes = timed_tree(given, self.root_age if data else None)
        wgds = [Wgd(clade, 0.0) for clade in _clades(timed, self.wgd)]
        places = [timed.mrca(wgd.clade) for wgd in wgds]
        if timed.root in places or len(set(places)) < len(places):
            raise InputError("A WGD needs a branch of its own below the root. Name other species.")
        species = species_tree(timed, wgds=wgds)
        branches = species.without_wgds().labels[:-1]
        return Output(
            Timed(species, unit if data else "per gene and million years"),
            notes=notes,
            choices={"clade": branches, "wgd": branches},
        )

    @stage(
        cost=lambda model, data: 2e-7 * len(data.table) * len(data.table.columns), with_data=True
    )
    def counts(self, data: SizeTable, species: Timed) -> Output[Counted]:
        return read_counts(data.table, species.tree, self.family_column, self.selection)

    @stage(simulates="counts", cost=lambda model: 2e-3 + 6e-6 * model.families, label="families")
    def simulate(self, species: Timed, rng: np.random.Generator) -> Output[Counted]:
        tree = species.tree
        check_limit(self.families * tree.size, MAX_CELLS / 10, "Sizes", "Use fewer families.")
        if max(self.birth_rate, self.loss_rate) * tree.tree.depths().max() > _MOST_EVENTS:
            raise InputError(
                f"On this tree each gene would be copied or lost over {_MOST_EVENTS} times, and "
                "the counts could tell nothing. Lower the rates, or shorten the tree."
            )
        clades = _clades(tree.tree, self.clade)
        inside = rate_groups(tree, clades, wgds_apart=False) > 0
        process = SizeProcess(
            tree,
            self.birth_rate * np.where(inside, self.clade_factor, 1),
            self.loss_rate,
            _ROOT_SIZES,
            retention=self.wgd_retention,
            spread=self.rate_spread,
            outliers=self.fast_share,
            excess=_FAST,
            missed=self.annotation_error,
            split=self.annotation_error,
        )
        truth = {"birth_rate": self.birth_rate, "loss_rate": self.loss_rate}
        truth |= dict.fromkeys(("missed", "split"), self.annotation_error)
        truth |= {"clade_birth_rate": self.birth_rate * self.clade_factor}
        truth |= {"clade_loss_rate": self.loss_rate, "wgd_retention": self.wgd_retention}
        return simulated_counts(process, self.families, self.selection, truth, rng)

    def _fit_seconds(self, counts: Counted, species: Timed) -> float:
        fitted = counts.largest[(counts.largest <= self.largest) | (self.method == "cafe")]
        passes = 8 if self.method == "cafe" else 60 if self.errors == "species" else 20
        terms = 15 * fitted.max(initial=0) ** 2  # of the chance of selection
        each = counts.pass_seconds(fitted) + 2e-9 * species.tree.size * terms
        return 0.05 + min(0.25, 60 * each) + passes * each  # a small table takes more passes

    @stage(cost=_fit_seconds, label="rates")
    def fit(self, counts: Counted, species: Timed, progress: Progress) -> Output[SizeFit]:
        clades = _clades(species.tree.tree, self.clade)
        fit = fit_family_sizes(
            counts.counts,
            species.tree,
            selection=counts.selection,
            clades=clades,
            uneven=self.uneven,
            errors=self.errors,
            largest=self.largest,
            as_cafe=self.method == "cafe",
            progress=progress,
        )
        return report.fit_output(fit, counts, species.unit, len(clades), self.largest)

    @stage(cost=lambda model, counts: 0.01 + 4 * counts.pass_seconds(counts.largest))
    def ancestors(
        self, counts: Counted, species: Timed, fit: SizeFit, progress: Progress
    ) -> Output[SizeHistory]:
        return report.history_output(
            ancestral_sizes(counts.counts, fit, progress), counts, species.unit
        )

    @stage(cost=lambda model, counts: 0.05 + 4 * counts.pass_seconds(counts.largest), label="tests")
    def test(
        self, counts: Counted, fit: SizeFit, rng: np.random.Generator, progress: Progress
    ) -> Output[FastFamilies]:
        draws = int(np.clip(2 * len(counts.counts), 1000, 10_000))
        found = fast_families(
            counts.counts, fit, rng, limit=self.ordinary_limit, simulations=draws, progress=progress
        )
        return report.rate_law_output(found)

    @stage(cost=lambda model, counts: 1e-3 + 1e-7 * counts.counts.size, label="fast families")
    def verdicts(self, counts: Counted, ancestors: SizeHistory, test: FastFamilies) -> Output[None]:
        return report.verdicts_output(
            counts, ancestors, test, self.false_discovery_rate, self.ordinary_limit
        )

    @stage(cost=LIVE / 5, label="one family")
    def shown(self, counts: Counted, ancestors: SizeHistory, test: FastFamilies) -> Output[None]:
        return report.family_output(counts, ancestors, test, self.family)
