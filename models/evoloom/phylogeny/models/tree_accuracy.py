"""The `tree-accuracy` model."""

from functools import partial
from typing import Any

import numpy as np

from evoloom import Model, Output, Value, stage
from evoloom import parameters as p
from evoloom.core.errors import InputError
from evoloom.core.parallel import parallel_map, within_task
from evoloom.core.progress import Progress
from evoloom.core.stages import Generators
from evoloom.phylogeny.accuracy import (
    METHODS,
    QUARTET_METHODS,
    missed_splits,
    parsimony_boundary,
    zone_success,
)
from evoloom.phylogeny.distance_methods import DistanceMethod
from evoloom.phylogeny.models import _parameters as controls
from evoloom.phylogeny.models import tree_accuracy_report as report
from evoloom.phylogeny.models._shared import cells
from evoloom.phylogeny.simulate import (
    tree_and_alignment,
)
from evoloom.phylogeny.substitution import SubstitutionModel

FACTORS = {
    "sites": "Sequence length",
    "height": "Tree height",
    "rate_variation": "Rate variation",
    "shape": "Tree shape",
}
LEVELS: dict[str, tuple[Any, ...]] = {
    "sites": (50, 125, 300, 800, 2000),
    "height": (0.03, 0.1, 0.25, 0.6, 1.5),
    "rate_variation": (0.0, 0.25, 0.5, 0.75, 1.0),
    "shape": ("balanced", "yule", "coalescent", "caterpillar"),
}
USUAL_METHODS = ("nj", "upgma", "moment", "parsimony")
_LONG, _SHORT = np.linspace(0.05, 1.25, 13), np.linspace(0.02, 0.38, 10)


def _held(factor: str) -> Any:
    return lambda model: model.vary != factor


class TreeAccuracy(Model):
    """How many of the true splits does each method miss, on the same simulated alignments?

    `missed_splits` scores the methods on one alignment, and `zone_success` maps the Felsenstein
    zone.

    Examples
    --------
    >>> from evoloom.phylogeny import TreeAccuracy
    >>> model = TreeAccuracy(methods="nj", taxa=4, replicates=2, zone_method="nj")
    >>> summary = model.run().summary
    >>> summary["zone_parsimony"] < summary["zone_correct"]
    True
    """

    vary = p.choice(
        "height",
        "Vary",
        FACTORS,
        doc="The property of the simulations that changes along the chart, while the others are "
        "held.",
    )
    methods = p.names(
        "Methods",
        USUAL_METHODS,
        doc="The ways of building a tree to compare. The first is the one that the others are set "
        "against.",
    )
    replicates = p.integer(
        20,
        "Replicates",
        soft=(5, 500),
        bounds=(2, 10_000),
        log=True,
        doc="The number of alignments simulated for each point. More of them shorten the error "
        "bars.",
    )
    sites = controls.sites(300, 100_000)
    height = controls.height(0.5, shown=_held("height"))
    rate_variation = controls.rate_variation(shown=_held("rate_variation"))
    shape = controls.shape(shown=_held("shape"), advanced=True)
    taxa = p.integer(
        16,
        "Taxa",
        soft=(4, 60),
        bounds=(4, 200),
        advanced=True,
        doc="The number of tips in each simulated tree.",
    )
    site_variation = controls.gamma_shape(
        "Simulated gamma shape",
        0.02,
        advanced=True,
        doc="The smaller it is, the more sites differ in rate. Only likelihood allows for that "
        "here.",
    )
    zone_method = p.choice(
        "likelihood",
        "Method for the zone",
        QUARTET_METHODS,
        advanced=True,
        doc="Shown beside parsimony on the map of the Felsenstein zone.",
    )
    seed = p.seed()
    presets = {
        "Losing the clock": {"vary": "rate_variation"},
        "More sites": {"vary": "sites"},
        "Shapes": {"vary": "shape"},
        "The moment rules": {"methods": ("nj", "moment", "moment-chi2", "moment-star")},
        "With likelihood": {"methods": ("nj", "bionj", "moment", "parsimony", "likelihood")},
    }

    @stage(cost=1e-4, label="methods")
    def methods_used(self) -> Output[tuple[str, ...]]:
        methods = tuple(dict.fromkeys(self.methods)) or USUAL_METHODS
        if unknown := set(methods) - set(METHODS):
            raise InputError(f"Unknown method {min(unknown)!r}. Choose from {', '.join(METHODS)}.")
        labels = [METHODS[method] for method in methods]
        return Output(methods, choices={"methods": METHODS}, chosen={"methods": labels})

    def _seconds(self, methods_used: tuple[str, ...]) -> float:
        size = self.taxa * (700 if self.vary == "sites" else self.sites)
        own = {"likelihood": 0.01 + 2e-6 * size, "parsimony": 5e-4 + 5e-9 * size * self.taxa}
        each = (own[m] if m in own else DistanceMethod(m).seconds(self.taxa) for m in methods_used)
        return (
            len(LEVELS[self.vary])
            * self.replicates
            * (2e-3 + 3e-7 * size + sum(each) + 4e-4 * len(methods_used))
        )

    def _missed(
        self, methods: tuple[str, ...], rngs: Generators, replicate: int
    ) -> list[list[float]]:
        """(levels, methods): the shares of the true splits missed."""
        model, levels = SubstitutionModel(gamma_shape=self.site_variation), LEVELS[self.vary]
        substitution, missed = "JC" if self.site_variation is None else "JC+G4", []
        held: dict[str, Any] = {
            "sites": self.sites,
            "height": self.height,
            "rate_variation": self.rate_variation,
            "shape": self.shape,
        }
        for place, level in enumerate(levels):
            within_task(place / len(levels))
            # Every level starts from the same draws, so the curves differ by the factor alone.
            at = held | {self.vary: level}
            tree, alignment = tree_and_alignment(
                taxa=self.taxa, rng=rngs(replicate), model=model, **at
            )
            missed.append(missed_splits(tree, alignment, methods, "JC", substitution))
        return missed

    @stage(cost=_seconds, stream=(...,))
    def comparison(
        self, methods_used: tuple[str, ...], rngs: Generators, progress: Progress
    ) -> Output[None]:
        def show(missed: list[list[list[float]]]) -> Output[None]:
            return report.compared(np.array(missed), LEVELS[self.vary], methods_used)

        one, tasks = partial(self._missed, methods_used, rngs), range(self.replicates)
        return show(parallel_map(one, tasks, progress, so_far=show, enough=2, counting="replicate"))

    @stage(
        label="Felsenstein zone",
        stream=2**31,  # apart from those of the replicates
        cost=lambda model: (
            0.06 + model.replicates * (0.012 if model.zone_method == "likelihood" else 5e-4)
        ),
    )
    def zone(self, rng: np.random.Generator, progress: Progress) -> Output[None]:
        methods = "parsimony", self.zone_method
        parsimony, correct = zone_success(
            _LONG, _SHORT, methods, self.sites, self.replicates, rng, progress
        )
        success = {"parsimony": 100 * parsimony, "correct": 100 * correct}
        table = cells(_LONG.tolist(), _SHORT.tolist(), **success)
        short = np.linspace(0.003, 0.4, 25)
        long = parsimony_boundary(short)
        inside = _LONG[:, None] > parsimony_boundary(_SHORT)
        labels = {"parsimony": "Parsimony", "correct": QUARTET_METHODS[self.zone_method]}
        return Output(
            summary={
                f"zone_{column}": Value(
                    shares[inside].mean(), f"{labels[column]}, in the zone", "% right"
                )
                for column, shares in success.items()
            },
            tables={
                "zone": {"long": table.pop("row"), "short": table.pop("column"), **table},
                "boundary": {"short": short[long < 1.3], "long": long[long < 1.3]},
            },
        )
