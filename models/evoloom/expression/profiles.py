"""From samples to one log profile for each species, with an account of whatever is dropped."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evoloom.core.arrays import Array, Bools, Floats, Ints
from evoloom.core.errors import InputError
from evoloom.core.frames import pd
from evoloom.expression.correlation import MIN_GENES
from evoloom.expression.normalise import NORMALISATIONS, normalise
from evoloom.expression.samples import Samples, distinct, listed

SCALES = {
    "auto": "Work it out",
    "tpm": "TPM or RPKM",
    "logged": "Logged: use as given",
    "counts": "Counts",
}
Drawn = list[tuple[int, ...]]
TAKEN_AS = {"logged": "logs already", "counts": "counts", "tpm": "normalised, and logged here"}
_LARGEST_LOG = 25
_SAME_TOTAL = 0.01  # samples that all add up to a million, this nearly, are normalised
_WHOLE_ESTIMATES = 0.25  # of estimated counts at least this share are whole; of rounded TPM, fewer
_LARGEST_TOTAL = 3e6  # more than a sample's TPM or FPKM add up to


@dataclass(frozen=True)
class LogScale:
    """log2(value + pseudocount), unless the values are logs already."""

    logged: bool = False
    pseudocount: float = 1.0

    def __call__(self, values: Floats) -> Floats:
        return values if self.logged else np.log2(values + self.pseudocount)

    def of_tpm(self, tpm: float) -> float:
        """Where a threshold in TPM lies; logged values are taken to be on this same scale."""
        return float(np.log2(tpm + self.pseudocount))


class Prepared(NamedTuple):
    """Samples that can be compared, the scale that they came on, and what was done to them."""

    samples: Samples
    scale: str
    notes: list[str]
    has_lengths: bool


@dataclass(frozen=True, eq=False)
class Individuals:
    """For each column of a profile, its (genes, individuals) `values` before `scale`."""

    values: tuple[Floats, ...]
    labels: tuple[list[str], ...]
    scale: LogScale

    @classmethod
    def of_logs(cls, values: Sequence[Floats]) -> Individuals:
        labels = tuple([str(i + 1) for i in range(block.shape[1])] for block in values)
        return cls(tuple(values), labels, LogScale(logged=True))

    @property
    def counts(self) -> Ints:
        return np.array([block.shape[1] for block in self.values])

    def logs(self) -> list[Floats]:
        """Each column's log values. A gap is filled with the median of the other individuals."""
        filled = (np.where(np.isnan(v), median(v)[:, None], v) for v in self.values)
        return [*map(self.scale, filled)]

    def draw(self, rng: np.random.Generator) -> Drawn:
        """Each column's individuals, drawn with replacement.

        Drawing one fewer than there are gives the right variance even for two (Rao and Wu 1988).
        """
        return [tuple(sorted(rng.integers(n, size=max(n - 1, 1)).tolist())) for n in self.counts]


class Redrawn:
    """The (genes, columns) profiles of the individuals that `Individuals.draw` names."""

    def __init__(self, individuals: Individuals) -> None:
        self._logs, self._known = individuals.logs(), dict[tuple[int, tuple[int, ...]], Floats]()

    def __call__(self, drawn: Drawn) -> Floats:
        for column, chosen in enumerate(drawn):
            if (column, chosen) not in self._known:
                self._known[column, chosen] = median(self._logs[column][:, chosen])
        return np.array([self._known[key] for key in enumerate(drawn)]).T


@dataclass(frozen=True, eq=False)
class Profiles:
    """`values` is (genes, columns) of log expression, none missing."""

    genes: Array
    species: tuple[str, ...]
    values: Floats
    individuals: Individuals
    notes: tuple[str, ...] = ()

    @classmethod
    def of_logs(cls, genes: Array, species: Sequence[str], values: Sequence[Floats]) -> Profiles:
        """From the (genes, individuals) log expression of each column."""
        medians = np.array([*map(median, values)]).T
        return cls(genes, tuple(species), medians, Individuals.of_logs(values))

    def of_genes(self, kept: Bools) -> Profiles:
        values = tuple(block[kept] for block in self.individuals.values)
        individuals = replace(self.individuals, values=values)
        return Profiles(self.genes[kept], self.species, self.values[kept], individuals, self.notes)


def guess_scale(samples: Samples, has_lengths: bool) -> str:
    """Which of the `SCALES` the values are on, from what the file says or else from the values."""
    values = samples.values
    positive = values[:: max(1, len(values) // 2000)]
    positive = positive[positive > 0]
    whole = float(np.mean(positive == positive.round())) if positive.size else 1.0
    top, totals = np.nanmax(values), np.nansum(values, axis=0)
    # Logged intensities can be larger, but unlike raw values they crowd towards their top.
    small = top < _LARGEST_LOG or (top < 2 * _LARGEST_LOG and np.nanmedian(values) > top / 2)
    if np.nanmin(values) < 0 or (small and whole < 1):
        return "logged"
    if samples.scale:
        return samples.scale
    if np.allclose(totals, 1e6, rtol=_SAME_TOTAL):
        return "tpm"
    # A handful of genes is not a library, so its total says nothing about depth.
    library = has_lengths or len(values) >= 100
    deep = has_lengths and np.median(totals) > _LARGEST_TOTAL
    return "counts" if deep or (library and whole > _WHOLE_ESTIMATES) else "tpm"


def prepare(
    samples: Samples,
    lengths: pd.DataFrame | None = None,
    scale: str = "auto",
    normalisation: str = "tpm",
) -> Prepared:
    """Drop empty samples, and turn counts into TPM. Nothing else is divided by its length."""
    notes = []
    empty = np.asarray(~(np.abs(samples.values) > 0).any(axis=0))
    if empty.all():
        raise InputError("Every sample is zero or missing throughout. Check the table.")
    if empty.any():
        notes.append(f"Dropped as zero or missing throughout: {listed(samples.names[empty])}.")
    samples = samples.keep(~empty)
    has_lengths = lengths is not None or samples.lengths is not None
    if scale == "auto":
        scale = guess_scale(samples, has_lengths)
        notes.append(f"The values were taken as {TAKEN_AS[scale]}; “Values are” overrides that.")
    if scale != "logged" and np.nanmin(samples.values) < 0:
        raise InputError("The table has negative values. Set “Values are” to logged.")
    if scale == "counts":
        values = normalise(samples.values, _lengths_of(samples, lengths), normalisation)
        samples = replace(samples, values=values, lengths=None, scale="tpm")
        notes.append(
            f"Counts were normalised by {NORMALISATIONS[normalisation]}."
            if has_lengths
            else "Counts were scaled per million without gene lengths, so a gene that is longer "
            "in one species looks more expressed there. Add lengths to correct that."
        )
    elif lengths is not None:
        notes.append("The gene lengths were not used, since the values are not counts.")
    return Prepared(samples, scale, notes, has_lengths)


def _lengths_of(samples: Samples, lengths: pd.DataFrame | None) -> Floats | None:
    """Broadcastable to the counts. A gene without a length becomes missing."""
    if lengths is None:
        found = samples.lengths
    else:
        if lengths.shape[1] > 1 and (absent := sorted(set(samples.species) - set(lengths))):
            raise InputError(
                f"The gene lengths have no column for {listed(absent)}. Add it, or leave that "
                "species out."
            )
        lengths = lengths.loc[:, ~lengths.columns.duplicated()]
        by_sample = lengths if lengths.shape[1] == 1 else lengths[list(samples.species)]
        found = by_sample.reindex(samples.genes).to_numpy()
    if found is not None and not (found > 0).any(axis=0).all():
        raise InputError("No gene has a length. The lengths must use the table's gene names.")
    return None if found is None else np.where(found > 0, found, np.nan)


def median(values: Floats) -> Floats:
    """Of each row, over the cells that are present."""
    ordered, rows = np.sort(values, axis=1), np.arange(len(values))
    present = (~np.isnan(values)).sum(axis=1)
    return (ordered[rows, (present - 1) // 2] + ordered[rows, present // 2]) / 2


def species_with(samples: Samples, *tissues: str) -> list[str]:
    """The species that have all these tissues, in the table's order."""
    have = set(zip(samples.species.tolist(), samples.tissues.tolist(), strict=True))
    everyone = dict.fromkeys(samples.species.tolist())
    return [name for name in everyone if all((name, tissue) in have for tissue in tissues)]


def by_individual(samples: Samples, species: str, tissue: str) -> tuple[Floats, list[str]]:
    """(genes, individuals) values and their labels. Samples of one individual are averaged."""
    columns = np.flatnonzero((samples.species == species) & (samples.tissues == tissue))
    labels = np.array([samples.individuals[i] or f"sample {i + 1}" for i in columns])
    values, found = samples.values[:, columns], distinct(labels)
    if len(found) < labels.size:
        values = pd.DataFrame(values.T).groupby(labels, sort=False).mean().to_numpy().T
    return values, found


def profiles(
    samples: Samples,
    columns: Sequence[tuple[str, str]],
    scale: LogScale | None = None,
    minimum: float = 0.0,
) -> Profiles:
    """The log of the median over replicates, for each (species, tissue) in `columns`.

    A gene is dropped if a column has no value for it, or if it reaches `minimum` TPM in none.
    """
    scale = scale or LogScale()
    replicates, labels = zip(*(by_individual(samples, *column) for column in columns), strict=True)
    values, notes = scale(np.array([*map(median, replicates)])), []
    gaps = np.isnan(values)
    kept = ~gaps.any(axis=0)
    if not kept.all():
        worst = columns[gaps.sum(axis=1).argmax()][0]
        notes.append(
            f"{(~kept).sum():,} genes lack a value, most often in {worst}, and were dropped."
        )
    if minimum > 0:
        low = kept & (values.max(axis=0) < scale.of_tpm(minimum))
        notes.append(f"{low.sum():,} genes never reach {minimum:g} TPM and were dropped.")
        kept &= ~low
    if kept.sum() < MIN_GENES:
        raise InputError(
            f"{' '.join(notes)} Only {kept.sum()} genes can be used, and {MIN_GENES} are needed. "
            "Add genes, lower the minimum, or leave out a species with many gaps.".strip()
        )
    species = tuple(name for name, _ in columns)
    individuals = Individuals(tuple(block[kept] for block in replicates), labels, scale)
    return Profiles(samples.genes[kept], species, values[:, kept].T, individuals, tuple(notes))
