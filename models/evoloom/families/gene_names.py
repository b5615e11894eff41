"""Which species each gene belongs to: from a map as other programs write it, or from its name."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from fnmatch import fnmatchcase

from evoloom.core.errors import InputError
from evoloom.core.reading import leave_out
from evoloom.families.species import SpeciesTree

GeneMap = Sequence[Sequence[str]]
NAME_ENDS = {"auto": "Either end", "start": "The start", "end": "The end"}
_BREAK = re.compile(r"[\W_]|(?<=[^\W\d_])(?=\d)")
_SEPARATOR = re.compile(r"\W")


def _plain(name: str) -> str:
    """Programs turn a name's dots, spaces and the like into underscores, each in its own way."""
    return _SEPARATOR.sub("_", name)


class SpeciesFinder:
    """From a gene's name to its species' tip. `species_finder` makes one."""

    def __init__(self, species: SpeciesTree) -> None:
        names = species.tree.tip_names
        self.names, self.end, self.rule = names, "auto", ""
        self.listed: dict[str, set[str]] = {}
        self.patterns: list[str] = []
        self.tagged: Mapping[str, str] = {}
        self._tips: dict[str, int] = {}
        for form in (lambda name: _plain(name).casefold(), _plain, str):
            shared = Counter(map(form, names))
            self._tips |= {form(n): tip for tip, n in enumerate(names) if shared[form(n)] == 1}
        self._longest, self._lengths = max(map(len, names)), set(map(len, self._tips))

    def tip_of(self, name: str) -> int | None:
        if name in self._tips or len(name) not in self._lengths:
            return self._tips.get(name)
        return self._tips.get(plain := _plain(name), self._tips.get(plain.casefold()))

    def at_end(self, gene: str, end: str) -> int | None:
        """The species with the longest name that starts or ends the gene's."""
        if end == "start":
            breaks = _BREAK.finditer(gene, 0, self._longest + 1)
            parts = [gene[: found.start()] for found in breaks][::-1]
        else:
            breaks = _BREAK.finditer(gene, max(len(gene) - self._longest - 1, 0))
            parts = [gene[found.end() :] for found in breaks]
        return next((tip for tip in map(self.tip_of, (gene, *parts)) if tip is not None), None)

    def __call__(self, gene: str) -> int:
        if self.listed:
            return self._named(gene, self._from_map(gene))
        if gene in self.tagged:
            return self._named(gene, self.tagged[gene])
        ends = ("start", "end") if self.end == "auto" else (self.end,)
        found = {tip for end in ends if (tip := self.at_end(gene, end)) is not None}
        if len(found) > 1:
            raise InputError(
                f"The name of the gene {gene!r} fits two species of the species tree. Say which "
                "end names the species, or give a gene-to-species map."
            )
        if not found:
            raise InputError(
                f"The name of the gene {gene!r} fits no species of the species tree "
                f"({', '.join(self.names[:5])}{', …' * (len(self.names) > 5)}). Check that tree, "
                "give a gene-to-species map, or start each name with its species and _."
            )
        return found.pop()

    def limited_to(self, genes: Iterable[str]) -> "SpeciesFinder":
        """The same for these genes, and light enough to send to another process."""
        names, light = [*genes, *self.patterns], copy(self)
        light.tagged = {name: self.tagged[name] for name in names if name in self.tagged}
        if self.listed:
            light.listed = {key: self.listed.get(key, set()) for key in map(_plain, names)}
        return light

    def _from_map(self, gene: str) -> str:
        matches = (pattern for pattern in self.patterns if fnmatchcase(gene, pattern))
        names = self.listed.get(_plain(gene)) or self.listed.get(_plain(next(matches, "")))
        if not names:
            raise InputError(f"The gene {gene!r} is not in the gene-to-species map. Add it.")
        if len(names) > 1:
            raise InputError(f"The map puts {gene!r} in {' and '.join(sorted(names))}. Keep one.")
        return min(names)

    def _named(self, gene: str, name: str) -> int:
        if (tip := self.tip_of(name)) is None:
            raise InputError(f"The species tree has no {name!r}, the species of {gene!r}. Add it.")
        return tip


def species_finder(
    species: SpeciesTree,
    gene_map: GeneMap | None = None,
    genes: Collection[str] = (),
    *,
    end: str = "auto",
    tagged: Mapping[str, str] | None = None,
) -> SpeciesFinder:
    """A function from a gene's name to its species' tip, which raises InputError if it has none.

    It looks in `gene_map`, where `ENSG*` stands for any gene that starts so. Without a map it takes
    the species that a file `tagged` the gene with, and else the one whose name is the gene's, or
    begins or ends it next to a separator or a number: `Homo_BRCA1`, `BRCA1|Homo`, `Homo2`. Case and
    punctuation do not matter. A sample of the `genes` settles which of a map's columns holds them
    and, if `end` is "auto", which end of a name holds the species.

    Parameters
    ----------
    species : SpeciesTree
        From `species_tree`.
    gene_map : sequence of rows, optional
        As from `read_gene_map`.
    genes : collection of str
        A sample of the genes' names.
    end : str
        "start", "end" or "auto": which end of a name holds the species.
    tagged : mapping of str to str, optional
        The species of genes, as a tree file gave them.

    Returns
    -------
    callable
        From a gene's name to the number of a tip of `species`.

    Examples
    --------
    >>> from evoloom.families import species_finder, species_tree
    >>> from evoloom.trees import parse_newick
    >>> species = species_tree(parse_newick("((A:1,B:1):1,C:2):0.5;"))
    >>> species.tree.names[species_finder(species)("BRCA1|B")]
    'B'
    """
    find = SpeciesFinder(species)
    if gene_map:
        gene_column, species_column = _map_columns(gene_map, find.tip_of, genes)
        find.listed = defaultdict(set)
        for row in gene_map:
            find.listed[_plain(row[gene_column])].add(row[species_column])
        find.patterns = [row[gene_column] for row in gene_map if "*" in row[gene_column]]
        find.rule = "the map"
        if len(gene_map[0]) > 2:
            find.rule += f" (genes in column {gene_column + 1}, species in {species_column + 1})"
            leave_out(
                f"Of the map's {len(gene_map[0])} columns, two are used: see how it was read."
            )
        return find
    if end == "auto" and tagged and any(find.tip_of(s) is not None for s in set(tagged.values())):
        find.tagged = tagged
    if end == "auto" and genes:
        at = {e: sum(find.at_end(gene, e) is not None for gene in genes) for e in ("start", "end")}
        # An end that fits only a few genes does so by chance, as the "a" of Human_a does.
        best = max(at, key=at.__getitem__)
        end = best if 2 * min(at.values()) < at[best] else "auto"
    find.end = end
    find.rule = (
        "the trees' S= tags" if find.tagged else f"{NAME_ENDS[end].lower()} of each gene's name"
    )
    return find


def _map_columns(
    gene_map: GeneMap, tip_of: Callable[[str], int | None], genes: Iterable[str]
) -> tuple[int, int]:
    columns, wanted = list(zip(*gene_map, strict=True)), set(map(_plain, genes))
    known = [
        sum(count for name, count in Counter(column).items() if tip_of(name) is not None)
        for column in columns
    ]
    if not any(known):
        raise InputError(
            "No column of the gene-to-species map names a species of the species tree. Check that "
            "tree, or write the species as it does."
        )
    species = max(range(len(columns)), key=lambda place: (known[place], place))
    others = [place for place in range(len(columns)) if place != species]
    return max(others, key=lambda at: len(wanted.intersection(map(_plain, columns[at])))), species
