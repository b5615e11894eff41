"""The `tree-shapes` model."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from evoloom import Model, Output, Value, stage, trees
from evoloom import parameters as p
from evoloom.core.arrays import Floats
from evoloom.core.errors import check_limit
from evoloom.core.parallel import parallel_map, seeded_lots, within_task
from evoloom.core.progress import Progress
from evoloom.io.trees import read_tree
from evoloom.numerics.resampling import bootstrap_p
from evoloom.phylogeny.models import _parameters as controls
from evoloom.phylogeny.models import tree_shapes_report as report
from evoloom.phylogeny.simulate import (
    process_tree,
)
from evoloom.trees import Tree, balance

PROCESSES = {
    "yule": "Yule (pure birth)",
    "birth-death": "Birth–death",
    "coalescent": "Coalescent",
    "beta": "Beta-splitting",
}
MAX_TIPS = 5_000
_CURVES = 30
_TIPS_AT_ONCE = 12_000  # in one task


class TreeShapes(Model):
    """How balanced are random trees, and when do their lineages split?

    `process_tree` draws the trees, and `evoloom.trees.balance` measures them.

    Examples
    --------
    >>> from evoloom.phylogeny import TreeShapes
    >>> summary = TreeShapes(data="(((a,b),c),d);", replicates=20).run().summary
    >>> summary["colless"], summary["cherries"]
    (3, 1)
    """

    data = p.data("Tree", read_tree, kind="tree", doc="A rooted tree to set against the process.")
    process = p.choice(
        "yule",
        "Process",
        PROCESSES,
        doc="The random rule by which lineages split, and perhaps die, to make the trees.",
    )
    tips = p.integer(
        24,
        "Tips",
        soft=(3, 200),
        bounds=(3, MAX_TIPS),
        log=True,
        simulation=True,
        doc="The number of living species in each tree.",
    )
    turnover = p.number(
        0.8,
        "Deaths per birth",
        soft=(0, 1),
        bounds=(0, 1),
        symbol="μ/λ",
        shown=lambda model: model.process == "birth-death",
        doc="How often lineages die out, relative to splitting. Raising it crowds the surviving "
        "splits towards the present.",
    )
    beta = p.number(
        -1.0,
        "Balance",
        soft=(-1.95, 10),
        bounds=(-1.999, 1000),
        symbol="β",
        truth=True,
        shown=lambda model: model.process == "beta",
        doc="0 is Yule's shape, −1.5 is uniform on labelled trees, and large values are balanced.",
    )
    rate_variation = controls.rate_variation(simulation=True)
    replicates = p.integer(
        200,
        "Trees to compare",
        soft=(20, 2000),
        bounds=(20, 20_000),
        log=True,
        advanced=True,
        doc="How many more trees are drawn to show what is usual for the process. More allow a "
        "smaller p.",
    )
    seed = p.seed()
    presets = {
        "Pull of the present": {"process": "birth-death", "turnover": 0.95, "tips": 60},
        "Coalescent": {"process": "coalescent"},
        "Lopsided": {"process": "beta", "beta": -1.5},
        "Relaxed clock": {"rate_variation": 0.6},
        "Bird orders": {"data": "bird-orders"},
    }

    def draw(self, tips: int, rng: np.random.Generator) -> Tree:
        return process_tree(self.process, tips, rng, self.turnover, self.beta)

    @stage(cost=lambda model, data: 2e-3 + 2e-5 * data.n_tips)
    def tree(self, data: Tree) -> Output[Tree]:
        check_limit(data.n_tips, MAX_TIPS, "Tips", "Use part of the tree.")
        tree = trees.without_knuckles(data)
        return report.tree_output(tree, tree)

    @stage(simulates="tree", cost=lambda model: 2e-3 + 4e-5 * model.tips, label="tree")
    def simulate(self, rng: np.random.Generator) -> Output[Tree]:
        dated = self.draw(self.tips, rng)
        output = report.tree_output(trees.relax_clock(dated, self.rate_variation, rng), dated)
        return replace(output, truth={"beta": self.beta if self.process == "beta" else 0.0})

    def measured(
        self, tips: int, lot: int, task: tuple[int, tuple[int, np.random.Generator]]
    ) -> tuple[Floats, list[dict[str, Any]]]:
        """One lot's (trees, sources, statistics), and the lineages of the very first trees."""
        (place, (count, rng)), rows, curves = task, [], []
        for done in range(count):
            within_task(done / count)
            drawn = [] if self.process == "yule" else [trees.yule(tips, rng)]
            drawn.append(self.draw(tips, rng))
            rows.append([(balance.colless(t), balance.gamma_statistic(t)) for t in drawn])
            if (number := place * lot + done) < _CURVES:
                curves.append(report.lineages(drawn[-1]) | {"tree": np.full(tips, number)})
        return np.array(rows), curves

    @stage(
        cost=lambda model, tree: model.replicates * (5e-4 + 8e-6 * tree.n_tips),
        label="other trees",
    )
    def others(self, tree: Tree, rng: np.random.Generator, progress: Progress) -> Output[None]:
        tips = max(tree.n_tips, 3)
        sources = [PROCESSES[name] for name in dict.fromkeys(["yule", self.process])]
        tasks = seeded_lots(self.replicates, _TIPS_AT_ONCE / tips, rng)
        found = parallel_map(partial(self.measured, tips, tasks[0][0]), enumerate(tasks), progress)
        statistics = np.concatenate([rows for rows, _ in found]).T  # (statistic, source, replicate)
        curves = [curve for _, own in found for curve in own]
        tables = {
            "other_lineages": {key: np.concatenate([c[key] for c in curves]) for key in curves[0]},
            "imbalance": report.histograms(statistics[0], sources, whole=True),
            "gamma": report.histograms(statistics[1], sources, whole=False),
        }
        summary = {}
        if report.is_binary(tree):
            p_value = bootstrap_p(balance.colless(tree), statistics[0, -1])
            summary["imbalance_p_value"] = Value(p_value, "p for imbalance")
        return Output(summary=summary, tables=tables)
