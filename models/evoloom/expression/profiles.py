"""From samples to one log profile for each species, with an account of whatever is dropped."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evoloom.core.arrays import Array, Bools, Floats
from evoloom.core.errors import InputError
from evoloom.core.frames import pd
from evoloom.expression.correlation import MIN_GENES
from evoloom.expression.normalise import NORMALISATIONS, normalise
from evoloom.expression.readers import Samples, listed

SCALES = {
    "auto": "Work it out",
    "tpm": "TPM or RPKM",
    "logged": "Logged: use as given",
    "counts": "Counts",
}
_LARGEST_LOG = 25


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


@dataclass(frozen=True, eq=False)
class Profiles:
    """`values` is (genes, columns) of log expression, none missing."""

    genes: Array
    species: tuple[str, ...]
    values: Floats
    notes: tuple[str, ...] = ()


def choose(name: str | None, names: Iterable[str], what: str) -> str:
    """The one of `names` that is meant, or the first for None. Only letter case is forgiven."""
    options = list(dict.fromkeys(map(str, names)))
    if name is None or name in options:
        return options[0] if name is None else name
    if len(alike := [option for option in options if option.casefold() == name.casefold()]) == 1:
        return alike[0]
    remedy = f"Choose among {listed(options, 12)}." if any(options) else "The table names none."
    raise InputError(f"There is no {what} {name[:40]!r}. {remedy}")


def keep_samples(samples: Samples, kept: Bools) -> Samples:
    if kept.all():
        return samples
    return replace(
        samples,
        names=samples.names[kept],
        species=samples.species[kept],
        tissues=samples.tissues[kept],
        values=samples.values[:, kept],
    )


def prepare(
    samples: Samples,
    lengths: pd.DataFrame | None = None,
    scale: str = "auto",
    normalisation: str = "tpm",
) -> tuple[Samples, bool]:
    """Drop empty samples and normalise counts. Also says whether the values are logs."""
    notes = list(samples.notes)
    empty = np.asarray(~(np.abs(samples.values) > 0).any(axis=0))
    if empty.all():
        raise InputError("Every sample is zero or missing throughout. Check the table.")
    if empty.any():
        notes.append(f"Dropped as zero or missing throughout: {listed(samples.names[empty])}.")
    samples = keep_samples(samples, ~empty)
    values, has_lengths = samples.values, lengths is not None or samples.lengths is not None
    if scale == "auto":
        whole = not (np.abs(values - values.round()) > 0).any()
        top = np.nanmax(values)
        # Logged intensities can be larger, but unlike raw values they crowd towards their top.
        small = top < _LARGEST_LOG or (top < 2 * _LARGEST_LOG and np.nanmedian(values) > top / 2)
        if np.nanmin(values) < 0 or (small and not whole):
            scale = "logged"
        else:
            # A handful of genes is not a library, so its total says nothing about depth.
            counted = lengths is not None or (whole and (has_lengths or len(values) >= 100))
            scale = "counts" if counted else "tpm"
        taken = {"logged": "logs already", "counts": "counts", "tpm": "normalised, and logged here"}
        notes.append(f"The values were taken as {taken[scale]}; “Values are” overrides that.")
    if scale != "logged" and np.nanmin(values) < 0:
        raise InputError("The table has negative values. Set “Values are” to logged.")
    if scale == "counts":
        per_gene = _lengths_of(samples, lengths)
        values = normalise(values, per_gene, normalisation)
        notes.append(
            f"Counts were normalised by {NORMALISATIONS[normalisation]}."
            if has_lengths
            else "Counts were scaled per million without gene lengths, so a gene that is longer "
            "in one species looks more expressed there. Add lengths to correct that."
        )
    return replace(samples, values=values, notes=tuple(notes)), scale == "logged"


def _lengths_of(samples: Samples, lengths: pd.DataFrame | None) -> Floats | None:
    """Broadcastable to the counts. A gene without a length becomes missing."""
    if lengths is None:
        found = None if samples.lengths is None else samples.lengths[:, None]
    else:
        if lengths.shape[1] > 1 and (absent := sorted(set(samples.species) - set(lengths))):
            raise InputError(f"The gene lengths have no column for {listed(absent)}. Add it.")
        by_sample = lengths if lengths.shape[1] == 1 else lengths[list(samples.species)]
        found = by_sample.reindex(samples.genes).to_numpy()
    if found is not None and not (found > 0).any(axis=0).all():
        raise InputError("No gene has a length. The lengths must use the table's gene names.")
    return None if found is None else np.where(found > 0, found, np.nan)


def _median(values: Floats) -> Floats:
    """Of each row, over the cells that are present."""
    ordered, rows = np.sort(values, axis=1), np.arange(len(values))
    present = (~np.isnan(values)).sum(axis=1)
    return (ordered[rows, (present - 1) // 2] + ordered[rows, present // 2]) / 2


def species_with(samples: Samples, *tissues: str) -> list[str]:
    """The species that have all these tissues, in the table's order."""
    have = set(zip(samples.species.tolist(), samples.tissues.tolist(), strict=True))
    everyone = dict.fromkeys(samples.species.tolist())
    return [name for name in everyone if all((name, tissue) in have for tissue in tissues)]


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
    medians = [
        _median(samples.values[:, (samples.species == species) & (samples.tissues == tissue)])
        for species, tissue in columns
    ]
    values, notes = scale(np.array(medians)), []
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
    return Profiles(samples.genes[kept], species, values[:, kept].T, tuple(notes))
