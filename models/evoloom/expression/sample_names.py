"""Species and tissue from a sample's name, such as `Human_Brain_2` or `Homo_sapiens_rep1`."""

import re
from collections import defaultdict
from collections.abc import Sequence

_REPLICATE = re.compile(
    r"(rep(licate)?|r|s|sample|ind(iv)?|male|female|m|f|[sed]rr|gsm)?\d*|[a-e]", re.IGNORECASE
)


def is_replicate(word: str) -> bool:
    return bool(_REPLICATE.fullmatch(word))


def parse_sample_names(names: Sequence[str]) -> list[tuple[str, str]]:
    """(species, tissue) for each name; the tissue is "" where names give none.

    The species runs up to the first word that is a replicate's label or that follows another
    species too, so `Pig_Brain` and `Guinea_Pig_Brain` stay apart.
    """
    joint = next((mark for mark in "_ .-" if any(mark in name for name in names)), "_")
    split = [name.split(joint) for name in names]
    follows = defaultdict(set)
    for words in split:
        for place in range(1, len(words)):
            follows[words[place].casefold()].add(tuple(words[:place]))

    def species_words(words: list[str]) -> int:
        ends = (
            place
            for place in range(1, len(words))
            if len(follows[words[place].casefold()]) > 1 or is_replicate(words[place])
        )
        return next(ends, len(words))

    sizes = [species_words(words) for words in split]
    # A tissue that only one species has must not lengthen that species' name.
    with_tissue = {
        tuple(words[:size])
        for words, size in zip(split, sizes, strict=True)
        if size < len(words) and not is_replicate(words[size])
    }
    sizes = [
        next((short for short in range(1, size) if tuple(words[:short]) in with_tissue), size)
        for words, size in zip(split, sizes, strict=True)
    ]
    always_three = all(len(words) - size == 2 for words, size in zip(split, sizes, strict=True))
    parsed, spelling = [], dict[str, str]()
    for words, size in zip(split, sizes, strict=True):
        rest = words[size : size + 1] if always_three else words[size:]
        while rest and is_replicate(rest[-1]):
            rest = rest[:-1]
        tissue = joint.join(rest)
        parsed.append((joint.join(words[:size]), spelling.setdefault(tissue.casefold(), tissue)))
    if len({species for species, _ in parsed}) < 2 and not any(tissue for _, tissue in parsed):
        return [(name, "") for name in names]  # strain_1, strain_2, ... are not replicates
    return parsed
