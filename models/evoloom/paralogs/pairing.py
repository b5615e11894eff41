"""Which sequences of a file to compare, as codons."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from evoloom.core.arrays import Ints
from evoloom.core.errors import InputError, check_limit
from evoloom.core.reading import leave_out
from evoloom.paralogs.codes import Code
from evoloom.paralogs.frames import encode, stack

MAX_PAIRS = 100_000
MAX_PAIRED_CODONS = 200_000_000
Pair = tuple[str, str, str]  # the alignment, and two of its sequences


def _listed(
    sequences: Mapping[str, str], pairing: str, wanted: Sequence[str]
) -> list[Sequence[str]]:
    names, aligned = list(sequences), len(set(map(len, sequences.values()))) == 1
    if not set(wanted) <= set(names):
        return []
    if len(wanted) == 2:
        return [wanted]
    if pairing == "all" or (pairing == "automatic" and aligned):
        count = len(names) - 1 if wanted else len(names) * (len(names) - 1) / 2
        check_limit(count, MAX_PAIRS, "Pairs", "Pair consecutive sequences, or use fewer.")
        return (
            [(*wanted, n) for n in names if n not in wanted]
            if wanted
            else [*combinations(names, 2)]
        )
    if len(names) % 2:
        raise InputError(
            f"{len(names)} sequences cannot be taken two by two. Give whole pairs, or align "
            "them all to one length."
        )
    return [pair for pair in zip(names[::2], names[1::2], strict=True) if set(wanted) <= set(pair)]


def codon_pairs(
    alignments: Mapping[str, Mapping[str, str]],
    code: Code,
    pairing: str = "automatic",
    wanted: Sequence[str] = (),
) -> dict[Pair, Ints]:
    """The (2, codons) states of each pair within each alignment.

    `pairing` is "all", "consecutive", or "automatic": all, if the sequences are equally long. Only
    pairs with the one or two `wanted` sequences are kept. A pair that is not two reading frames is
    reported and left out, unless that leaves none.
    """
    if len(set(wanted)) < len(wanted):
        raise InputError(f"{wanted[0]!r} is both of the pair. Choose two different sequences.")
    listed = [
        (title, first, second)
        for title, sequences in alignments.items()
        for first, second in _listed(sequences, pairing, wanted)
    ]
    if not listed:
        cause = f"No alignment has {' and '.join(map(repr, wanted))} in a pair"
        raise InputError(
            f"{cause if wanted else 'There is only one sequence'}. Give two to compare."
        )
    check_limit(len(listed), MAX_PAIRS, "Pairs", "Pair consecutive sequences, or use fewer.")
    codons = sum(len(alignments[title][name]) for title, name, _ in listed) // 3
    check_limit(codons, MAX_PAIRED_CODONS, "Codons over all pairs", "Use fewer sequences.")
    encoded: dict[tuple[str, str], Ints] = {}
    pairs, faults, dropped = {}, [], 0
    for title, *names in listed:
        try:
            for name in names:
                if (title, name) not in encoded:
                    encoded[title, name] = encode(name, alignments[title][name], code).astype(
                        np.int8
                    )
            pairs[title, names[0], names[1]], count = stack({n: encoded[title, n] for n in names})
            dropped += count
        except InputError as error:
            faults.append(f"In alignment {title}, {error}" if len(alignments) > 1 else str(error))
    if not pairs:
        raise InputError(faults[0])
    if faults:
        causes = " ".join([*dict.fromkeys(faults)][:3])
        leave_out(f"Pairs left out: {len(faults):,} of {len(listed):,}. {causes}")
    if dropped:
        where = "a gap, an ambiguous base or a final stop"
        leave_out(f"Columns left out for {where}, over all pairs: {dropped:,}.")
    return pairs
