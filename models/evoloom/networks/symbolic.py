"""Exact attractors of Boolean networks that have too many states to list, by decision diagrams.

The work is done by biodivine_aeon (Beneš et al. 2022). Its limits here are on size and never on
time, so that the same network always gets the same answer.
"""

from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from evoloom.core.arrays import Bools, Ints
from evoloom.networks.boolean import LogicalNetwork

MAX_NODES = 2_000_000  # of any one diagram
MAX_WORK = 40_000_000  # nodes of all the diagrams on the way to the fixed points
MAX_REACHED = 200_000  # nodes of a set of states on the way to the attractors
MAX_FORMULA = 200_000  # characters of one rule
MAX_LISTED = 20_000  # fixed points


class TooIntricate(Exception):
    """A diagram or a formula would pass its limit."""


@dataclass(frozen=True, eq=False)
class FixedPoints:
    """How many there are, and up to MAX_LISTED of them as rows of genes."""

    count: int
    states: Bools


def _formula(table: Bools, inputs: list[str]) -> str:
    """Shannon's expansion of a truth table, whose last input is the highest bit."""

    @cache
    def expand(rows: bytes) -> str:
        if len(set(rows)) == 1:
            return "true" if rows[0] else "false"
        half = len(rows) // 2
        off, on, name = expand(rows[:half]), expand(rows[half:]), inputs[half.bit_length() - 1]
        if len(off) + len(on) > MAX_FORMULA:
            raise TooIntricate
        return on if on == off else f"(({name} & {on}) | (!{name} & {off}))"

    return expand(table.tobytes())


class Diagrams:
    """A network's asynchronous state graph. Methods raise TooIntricate past the limits."""

    def __init__(self, network: LogicalNetwork) -> None:
        import biodivine_aeon as aeon
        from scipy.sparse import csgraph, csr_array

        self._aeon: Any = aeon
        vars(aeon)["LOG_LEVEL"] = aeon.LOG_NOTHING  # which its type stubs do not declare
        targets = np.repeat(np.arange(len(network)), [*map(len, network.inputs)])
        links = (np.ones(targets.size), (targets, np.concatenate(network.inputs)))
        # Diagrams stay small when linked genes are near each other in their order.
        order = csgraph.reverse_cuthill_mckee(csr_array(links, shape=(len(network),) * 2))
        self._places = np.argsort(order)
        self._names = [f"g{place:04}" for place in self._places]  # the library sorts by name
        rules = "".join(
            f"{name}, {_formula(table, [self._names[i] for i in inputs])}\n"
            for name, inputs, table in zip(self._names, network.inputs, network.tables, strict=True)
        )
        self._network = aeon.BooleanNetwork.from_bnet(f"targets,factors\n{rules}")
        self._graph: Any = aeon.AsynchronousGraph(self._network.infer_valid_graph())

    def _rows(self, states: Any, most: int) -> Bools:
        rows = [state.values() for state in islice(states, most)]
        return np.array(rows, bool).reshape(-1, len(self._names))[:, self._places]

    def fixed_points(self) -> FixedPoints:
        """The states that no rule changes, which are the same under any order of update."""
        context = self._graph.symbolic_context()
        parts = [
            context.mk_network_variable(name).l_iff(self._graph.mk_update_function(name))
            for name in self._names
        ]
        # Each part says that one gene is at rest. Next comes the one with fewest genes not yet met.
        pending, met, work = [(part, part.support_set()) for part in parts], set[Any](), 0
        joined = context.mk_constant(True)
        while pending:
            part, genes = pending.pop(
                min(
                    range(len(pending)),
                    key=lambda n: (len(pending[n][1] - met), -len(pending[n][1] & met)),
                )
            )
            try:
                joined, met = joined.l_and(part, limit=MAX_NODES), met | genes
            except InterruptedError as error:
                raise TooIntricate from error
            if (work := work + joined.node_count()) > MAX_WORK:
                raise TooIntricate
        states = self._aeon.VertexSet(context, joined)
        return FixedPoints(states.cardinality(), self._rows(states, MAX_LISTED))

    def attractors(self, most: int) -> list[Any]:
        """The sets of states that asynchronous updates cannot leave, if there are up to `most`."""
        config = {
            "graph": self._graph,
            "max_symbolic_size": MAX_REACHED,
            "solution_count": most + 1,
        }
        try:
            found = [states.vertices() for states in self._aeon.Attractors.attractors(config)]
        except InterruptedError as error:
            raise TooIntricate from error
        if len(found) > most:
            raise TooIntricate
        return found

    def members(self, attractor: Any, most: int) -> Bools:
        return self._rows(attractor, most)

    def locate(self, states: Bools, attractors: list[Any]) -> Ints:
        """The attractor that each row of genes lies on, or -1."""
        distinct, again = np.unique(states, axis=0, return_inverse=True)
        single = {
            self._rows(a, 1).tobytes(): n for n, a in enumerate(attractors) if a.is_singleton()
        }
        larger = [(n, a) for n, a in enumerate(attractors) if not a.is_singleton()]

        def owner(row: Bools) -> int:
            if row.tobytes() in single:
                return single[row.tobytes()]
            state = self._graph.mk_subspace_vertices(
                dict(zip(self._names, row.tolist(), strict=True))
            )
            return next((number for number, states in larger if state.is_subset(states)), -1)

        return np.array([*map(owner, distinct)], int)[again]
