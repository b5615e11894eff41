"""Samples of expression, and the choosing of names among them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evoloom.core.arrays import Array, Bools, Floats
from evoloom.core.errors import InputError

MAX_SPECIES = 200


@dataclass(frozen=True, eq=False)
class Samples:
    """`values` is (genes, samples), NaN where missing, and any `lengths` have that shape too.

    A species, tissue or individual is "" where the table names none. `scale` is "counts" or "tpm"
    if the file says which it holds.
    """

    genes: Array
    names: Array
    species: Array
    tissues: Array
    individuals: Array
    values: Floats
    lengths: Floats | None = None
    scale: str = ""

    @classmethod
    def named(cls, genes: Array, names: Iterable[str], values: Floats, **more: Any) -> "Samples":
        """Samples of which only the names are known so far."""
        names = np.array([*names], str)
        unknown = np.full(names.size, "")
        return cls(genes, names, unknown, unknown, unknown, values, **more)

    def keep(self, kept: Bools) -> "Samples":
        if kept.all():
            return self
        return replace(
            self,
            names=self.names[kept],
            species=self.species[kept],
            tissues=self.tissues[kept],
            individuals=self.individuals[kept],
            values=self.values[:, kept],
            lengths=None if self.lengths is None else self.lengths[:, kept],
        )


def listed(names: Iterable[Any], most: int = 6) -> str:
    names = [str(name)[:40] for name in names]
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def distinct(names: Array) -> list[str]:
    """Each name once, in the order of first appearance."""
    return [*dict.fromkeys(names.tolist())]


def choose(name: str | None, names: Iterable[str], what: str, parameter: str = "") -> str:
    """The one of `names` that is meant, or the first for None. Only letter case is forgiven.

    If there is no such name, the error offers the others for `parameter`.
    """
    options = list(dict.fromkeys(map(str, names)))
    if name is None or name in options:
        return options[0] if name is None else name
    if len(alike := [option for option in options if option.casefold() == name.casefold()]) == 1:
        return alike[0]
    remedy = f"Choose among {listed(options, 12)}." if any(options) else "The table names none."
    offered = {parameter: [*filter(None, options)]} if parameter else None
    raise InputError(f"There is no {what} {name[:40]!r}. {remedy}", choices=offered)
