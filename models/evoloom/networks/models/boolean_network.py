"""The `boolean-network` model: attractors, basins, knock-outs and the spread of damage."""

from functools import partial
from typing import Any

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.arrays import Array
from evoloom.core.errors import InputError
from evoloom.core.model import Model
from evoloom.core.parallel import parallel_map, within_task
from evoloom.core.progress import Progress
from evoloom.core.result import Output, Value
from evoloom.core.stages import LIVE, LONG, Generators, stage
from evoloom.networks import boolean
from evoloom.networks import boolean_attractors as search
from evoloom.networks.bnet import parse_rules, read_bnet, write_bnet
from evoloom.networks.boolean import LogicalNetwork
from evoloom.networks.boolean_attractors import Landscape
from evoloom.networks.genes import require_genes
from evoloom.networks.large_networks import (
    count_fixed_points,
    find_attractors,
    too_many_states,
    with_fixed_points,
)
from evoloom.networks.models._tables import gene_playback, nodes, raster, stack
from evoloom.networks.models.boolean_network_report import (
    DRAWN,
    Experiment,
    show_attractors,
    show_wiring,
)
from evoloom.networks.symbolic import FixedPoints

REPRESSILATOR = "LacI = not CI\nTetR = not LacI\nCI = not TetR"
TOGGLE = "A = not B and not Inducer\nB = not A\nInducer = Inducer"


def _is_random(model: Any) -> bool:
    return model.network == "random"


class BooleanNetwork(Model):
    """Which patterns of on and off genes can a network hold, and how easily is it upset?

    The work is done by `find_attractors` and `count_fixed_points`, on a `LogicalNetwork`.

    Examples
    --------
    >>> BooleanNetwork(network="yeast", scan_limit=0).run().summary["fixed_points"]
    7
    """

    data = p.data(
        "Rules file", read_bnet, kind="bnet", doc="Lines of “target, formula”, or SBML-qual."
    )
    network = p.choice(
        "random",
        "Network",
        {"random": "Random (Kauffman)", "yeast": "Budding yeast (Li 2004)", "typed": "Typed rules"},
        simulation=True,
        doc="Where the rules come from: chance, a published cell cycle, or your own typing.",
    )
    genes = p.integer(
        10,
        "Genes",
        bounds=(1, 1000),
        soft=(5, 24),
        symbol="N",
        simulation=True,
        shown=_is_random,
        doc="How many on/off genes there are; each one doubles the number of states.",
    )
    inputs = p.integer(
        2,
        "Inputs per gene",
        bounds=(1, 10),
        soft=(1, 5),
        symbol="K",
        simulation=True,
        shown=_is_random,
        doc="How many regulators each gene listens to; more of them push the network towards "
        "chaos.",
    )
    bias = p.number(
        0.5,
        "Bias",
        soft=(0.05, 0.95),
        bounds=(0, 1),
        symbol="p",
        simulation=True,
        shown=_is_random,
        doc="The chance that a combination of inputs switches a gene on.",
    )
    rules = p.text(
        REPRESSILATOR,
        "Rules",
        lines=6,
        simulation=True,
        shown=lambda model: model.network == "typed",
        doc="One to a line, such as A = B and not (C or D).",
    )
    update = p.choice(
        "synchronous",
        "Update",
        {"synchronous": "All genes together", "asynchronous": "One gene at a time"},
        doc="Whether all genes change in step, or one random gene at a time, which breaks "
        "cycles that depend on exact timing.",
    )
    knockouts = p.names("Knock out", doc="Genes held off. Click one in the network.")
    overexpressed = p.names(
        "Hold on",
        advanced=True,
        doc="Genes that stay on whatever their regulators do, as if overexpressed.",
    )
    start = p.names(
        "On at the start",
        advanced=True,
        doc="Where the time course begins. With none chosen it is a random state, or for budding "
        "yeast the G1 state with Cln3 on.",
    )
    steps = p.integer(
        20,
        "Steps shown",
        bounds=(5, 200),
        soft=(5, 60),
        advanced=True,
        doc="How long the time course runs; it has no effect on the attractors.",
    )
    samples = p.integer(
        1000,
        "Starts to follow",
        bounds=(10, 100_000),
        soft=(100, 10_000),
        log=True,
        advanced=True,
        doc=f"Used beyond {search.MAX_EXHAUSTIVE} genes, or {search.MAX_ASYNCHRONOUS} updated one "
        "at a time; up to that, every state is followed.",
    )
    scan_limit = p.integer(
        16,
        "Scan knock-outs up to",
        bounds=(0, DRAWN),
        unit="genes",
        advanced=True,
        doc="Knocking out each gene in turn repeats the whole search as many times.",
    )
    seed = p.seed()

    presets = {
        "Ordered": {"inputs": 2, "bias": 0.15},
        "Chaotic": {"inputs": 5},
        "Budding yeast": {"network": "yeast"},
        "Fission yeast": {"data": "fission-yeast-cycle"},
        "Mammalian cell cycle": {"data": "mammalian-cycle"},
        "Repressilator": {"network": "typed"},
        "Toggle switch": {"network": "typed", "rules": TOGGLE, "update": "asynchronous"},
        "24 genes": {"genes": 24, "inputs": 3},
    }

    def sampled(self, genes: int) -> bool:
        return too_many_states(genes, self.update == "asynchronous")

    def find(
        self, network: LogicalNetwork, rng: np.random.Generator, progress: Progress
    ) -> Landscape:
        one_by_one = self.update == "asynchronous"
        return find_attractors(
            network, rng, asynchronous=one_by_one, samples=self.samples, progress=progress
        )

    def search_seconds(self, genes: int) -> float:
        if self.update == "asynchronous":
            return LONG if self.sampled(genes) else 0.003 + 2**genes * genes * 1e-6
        if genes <= search.MAX_EXHAUSTIVE:
            return 0.001 + 2**genes * 2.5e-8
        return self.samples * genes * 2e-5

    @stage(
        simulates="data",
        cost=lambda model: LIVE if model.network != "typed" and model.genes <= DRAWN else 0.2,
    )
    def wiring(self, rng: np.random.Generator) -> Output[LogicalNetwork]:
        if self.network == "typed":
            return Output(parse_rules(self.rules))
        if self.network == "yeast":
            network = boolean.yeast_cell_cycle()
        else:
            network = boolean.random_boolean_network(self.genes, self.inputs, self.bias, rng)
        return Output(network, files={"network.bnet": partial(write_bnet, network)})

    @stage(cost=LIVE)
    def original(self, data: LogicalNetwork) -> Output[LogicalNetwork]:
        return Output(
            data, choices=dict.fromkeys(("knockouts", "overexpressed", "start"), data.names)
        )

    @stage(cost=lambda model, original: _table_seconds(original))
    def experiment(self, original: LogicalNetwork) -> Output[Experiment]:
        if both := set(self.knockouts) & set(self.overexpressed):
            raise InputError(f"{min(both)[:40]} is both knocked out and held on. Choose one.")
        held = dict.fromkeys(self.knockouts, False) | dict.fromkeys(self.overexpressed, True)
        return show_wiring(Experiment(original, held, original.holding(held)))

    @stage(
        cost=lambda model, experiment: _diagram_seconds(experiment.free),
        when=lambda model, experiment: model.sampled(len(experiment.free)),
        label="counting fixed points",
    )
    def fixed(self, experiment: Experiment) -> Output[FixedPoints]:
        if (found := count_fixed_points(experiment.free)) is None:
            return Output(notes=["The rules are too intricate to count the fixed points exactly."])
        return Output(found, summary={"fixed_points": Value(found.count, "Fixed points")})

    @stage(cost=lambda model, experiment: model.search_seconds(len(experiment.free)), stream=2)
    def attractors(
        self,
        experiment: Experiment,
        fixed: FixedPoints | None,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Output[Landscape]:
        found = self.find(experiment.free, rng, progress)
        if fixed and not found.complete:
            found = with_fixed_points(found, fixed)
        starts = self.samples if self.sampled(len(experiment.free)) else None
        return show_attractors(experiment, found, fixed, starts)

    @stage(
        cost=lambda model, experiment: 6e-6 * model.steps * len(experiment.free),
        when=lambda model, experiment: len(experiment.whole) <= DRAWN,
    )
    def time_course(self, experiment: Experiment, rng: np.random.Generator) -> Output[None]:
        names, groups = experiment.whole.names, experiment.groups
        is_yeast = self.network == "yeast" and not self.has_data
        on = self.start or (boolean.YEAST_START if is_yeast else ())
        require_genes(on, names)
        start = np.isin(names, on) if on else rng.random(len(names)) < 0.5
        order = rng if self.update == "asynchronous" else None
        states = experiment.widen(
            experiment.free.trajectory(start[experiment.moving], self.steps, order)
        )
        return Output(
            tables={"expression": raster(names, states), "genes": nodes(names, groups, start)},
            steps=gene_playback(names, groups, states),
        )

    @stage(cost=lambda model, experiment: 0.02 + 1e-3 * len(experiment.free))
    def damage(self, experiment: Experiment, rng: np.random.Generator) -> Output[None]:
        network = experiment.free
        flips = np.unique(np.linspace(0, len(network), 21).round().astype(int))
        before, after = network.damage(flips, 1, 200, rng)
        spread = network.damage(np.array([1]), 20, 300, rng)[:, 0]
        damage: dict[str, Array] = {"before": before, "after": after}
        course: dict[str, Array] = {"step": np.arange(spread.size), "distance": spread}
        summary = {}
        if self.network == "random" and not (self.has_data or experiment.held):
            expected = [spread[:1]]
            for _ in spread[1:]:
                expected.append(boolean.annealed_damage(expected[-1], self.inputs, self.bias))
            damage["annealed"] = boolean.annealed_damage(before, self.inputs, self.bias)
            course["annealed"] = np.concatenate(expected)
            slope = 2 * self.inputs * self.bias * (1 - self.bias)
            summary["expected_sensitivity"] = Value(slope, "2Kp(1 − p)")
        return Output(summary=summary, tables={"damage": damage, "damage_course": course})

    @stage(
        cost=lambda model, experiment: (
            0.02 + len(experiment.free) * model.search_seconds(len(experiment.free) - 1)
        ),
        when=lambda model, experiment: 1 < len(experiment.free) <= model.scan_limit,
        stream=2,
    )
    def knockout_scan(
        self, experiment: Experiment, rngs: Generators, progress: Progress
    ) -> Output[None]:
        network = experiment.free
        genes, one_by_one = len(network) - 1, self.update == "asynchronous"
        state_bytes = 0 if self.sampled(genes) else 2**genes * (50 * genes if one_by_one else 8)
        rows = parallel_map(
            partial(self.without, network, rngs),
            network.names,
            progress,
            threads=not (one_by_one and self.sampled(genes)),  # decision diagrams hold the GIL
            portable=True,
            counting="knock-out",
            megabytes=state_bytes / 1e6,
        )
        return Output(tables={"knockouts": stack(rows)})

    def without(self, network: LogicalNetwork, rngs: Generators, gene: str) -> dict[str, Any]:
        found = self.find(network.holding({gene: False}), rngs(), within_task)
        return {
            "gene": gene,
            "attractors": found.lengths.size,
            "status": "" if found.complete else "at least",
            "steady": 100 * found.shares[found.lengths == 1].sum(),
            "largest_basin": 100 * found.shares.max(initial=0),
        }


def _table_seconds(network: LogicalNetwork) -> float:
    return sum(6e-5 + table.size * 5e-8 for table in network.tables)


def _diagram_seconds(network: LogicalNetwork) -> float:
    """Unless the rules are few or short, diagrams may grow, and they cannot be interrupted."""
    links = sum(map(len, network.inputs))
    return 0.5 if links <= 170 or links <= 2 * len(network) <= 300 else LONG
