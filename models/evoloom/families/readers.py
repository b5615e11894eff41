"""Gene trees, gene-to-species maps and copy numbers, as other programs write them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from evoloom.core.arrays import Array, Floats
from evoloom.core.errors import InputError, check_limit
from evoloom.core.parallel import map_in_lots
from evoloom.core.progress import Progress
from evoloom.core.reading import leave_out, tell
from evoloom.families.gene_names import SpeciesFinder
from evoloom.families.gene_trees import TREES_A_TASK, MappedTree, map_gene_tree
from evoloom.families.orthofinder import tree_files
from evoloom.families.species import SpeciesTree
from evoloom.io import binary_tables, files
from evoloom.io.tables import Table, read_table
from evoloom.io.trees import named_trees_in, read_tree, read_trees
from evoloom.trees import Tree
from evoloom.trees.edit import keep_tips

MAX_FAMILIES = 50_000
_SAMPLED_TREES, _SAMPLED_GENES = 200, 20
_FEWEST_CHECKED = 20  # fewer trees are looked at one by one, and say nothing of a genome
_LOST = re.compile(r".*\*LOST|loss")  # the stubs that Notung and Treerecs put where a gene was lost
_TAGGED_TIP = re.compile(r"[(,]\s*([^\s()\[\],:;']+)(?::[^\s()\[\],]*)?\[&&NHX[^\]]*?:S=([^:\]]+)")
_LINK_LINE = re.compile(r"([^:;,\t]+):([^\t,]*)")
_NAME_COLUMNS = ("Family ID", "Orthogroup", "HOG", "FID", "Family", "ID")


@dataclass(frozen=True, eq=False)
class GeneTrees:
    """Families by name, with any genes' species and any species tree that came with them."""

    names: Sequence[str]
    trees: Sequence[Tree]
    species: Mapping[str, str]
    species_tree: Tree | None = None

    def place_of(self, wanted: str) -> int:
        """The family of this name, or else the first with a gene whose name holds this text."""
        names, text = [name.casefold() for name in self.names], wanted.strip().casefold()
        if text in names:
            return names.index(text)
        whole = re.compile(rf"(?im)(?<![^\W_]){re.escape(wanted.strip())}(?![^\W_])")
        for place, tree in enumerate(self.trees):
            if text in (genes := "\n".join(tree.tip_names)).casefold() and whole.search(genes):
                return place
        raise InputError(
            f"No family or gene is called {wanted[:60]!r}. Give a name such as {self.names[0]!r}."
        )

    def sample_of_genes(self) -> list[str]:
        """Enough names, from all over the collection, to tell how genes are named."""
        trees = self.trees[:: 1 + len(self.trees) // _SAMPLED_TREES]
        return [n for tree in trees for n in tree.tip_names[:: 1 + tree.n_tips // _SAMPLED_GENES]]

    def check_species(self, find: SpeciesFinder) -> None:
        """Refuse a collection of which most would be left out, as for one misspelt species."""
        trees = self.trees[:: 1 + len(self.trees) // _SAMPLED_TREES]
        if len(trees) < _FEWEST_CHECKED:
            return
        seen, reasons = set[int](), dict[int, str]()
        for place, tree in enumerate(trees):
            for gene in tree.tip_names:
                try:
                    seen.add(find(gene))
                except InputError as error:
                    reasons.setdefault(place, str(error))
        if 2 * len(reasons) > len(trees):
            unseen = ", ".join([n for tip, n in enumerate(find.names) if tip not in seen][:5])
            raise InputError(
                f"{len(reasons) / len(trees):.0%} of the gene trees would be left out, and the "
                f"rest are no fair sample. {next(iter(reasons.values()))}"
                + f" No gene was found for {unseen}."
                * bool(seen and unseen)
            )

    def mapped(
        self,
        places: Iterable[int],
        species: SpeciesTree,
        find: Callable[[str], int],
        **options: Any,
    ) -> Iterator[tuple[int, MappedTree | str]]:
        """Each of these families by `map_gene_tree`, or else the reason why it cannot be used."""
        for place in places:
            yield place, _mapped(self.trees[place], species, find, options)

    def all_mapped(
        self, species: SpeciesTree, find: Callable[[str], int], progress: Progress, **options: Any
    ) -> list[MappedTree | str]:
        """As `mapped`, for every family and on all cores."""
        task = partial(_mapped, species=species, find=find, options=options)
        return map_in_lots(task, self.trees, TREES_A_TASK, progress)


def _mapped(
    tree: Tree, species: SpeciesTree, find: Callable[[str], int], options: dict[str, Any]
) -> MappedTree | str:
    try:
        return map_gene_tree(tree, species, find, **options)
    except InputError as error:
        return str(error)


def read_gene_trees(source: Any) -> GeneTrees:
    """Gene trees from Newick or NEXUS files, a folder or zip of them, text, a Tree or a list.

    A tree that was already reconciled loses its stubs for lost genes, and NHX `S=` tags are kept.
    Of OrthoFinder's folder of results, the resolved gene trees and the species tree are read.

    Parameters
    ----------
    source : path, upload, str, Tree or list
        One tree for each family.

    Returns
    -------
    GeneTrees
        With the families' `names` and `trees`, the `species` of any tagged genes, and
        OrthoFinder's `species_tree`.

    Examples
    --------
    >>> from evoloom.families import read_gene_trees
    >>> [tree.n_tips for tree in read_gene_trees("(A_1,B_1); ((A_1,A_2),B_1);").trees]
    [2, 3]
    """
    sources = source if isinstance(source, list | tuple) else [source]
    named: list[tuple[str, Tree]] = []
    tags, species_tree = dict[str, str](), None
    for one in sources:
        if _in_memory(one):
            named += [(str(n), tree) for n, tree in enumerate(read_trees(one), len(named) + 1)]
        else:
            members, species_file = tree_files(one)
            named += named_trees_in(members)
            tags.update(_species_tags(members))
            species_tree = read_tree(species_file) if species_file else species_tree
    check_limit(len(named), MAX_FAMILIES, "Gene trees", "Use a sample of them.")
    names, trees, stubs = [], [], 0
    for name, tree in named:
        living = np.array([not _LOST.fullmatch(gene) for gene in tree.tip_names])
        if not living.any():
            leave_out(f"The gene tree {name} has no living gene, and is not used.")
            continue
        stubs += int(np.count_nonzero(~living))
        names.append(name)
        trees.append(tree if living.all() else keep_tips(tree, np.flatnonzero(living)))
    if not trees:
        raise InputError("No gene tree has a living gene. Give trees of genes.")
    if stubs:
        leave_out(
            f"Tips that only mark a lost gene are not genes: {stubs:,}. Losses are recounted."
        )
    tell("Families", len(trees))
    tell("Genes", sum(tree.n_tips for tree in trees))
    return GeneTrees(names, trees, tags, species_tree)


def _in_memory(source: Any) -> bool:
    return isinstance(source, Tree) or (type(source) is str and source.lstrip()[:1] in ("(", "["))


def _species_tags(members: list[Any]) -> Iterator[tuple[str, str]]:
    """A `Tree` keeps no comments, so NHX tags are taken from the text."""
    for member in members:
        with suppress(InputError):  # a file that is not text has already been reported
            if b"&" in (raw := files.read_bytes(member)):
                yield from _TAGGED_TIP.findall(files.decode(raw, files.source_name(member)))


def read_gene_map(source: Any) -> list[tuple[str, ...]]:
    """Rows that name a gene and its species, from one file or a folder or zip of them.

    It takes a table with the two among its columns, in any order and with or without a header;
    GeneRax's `species:gene;gene` lines; OrthoFinder's `Orthogroups.tsv` and `N0.tsv`, with a column
    of genes for each species; or a dict from genes to species.

    Parameters
    ----------
    source : path, upload or dict
        The map.

    Returns
    -------
    list of tuple of str
        Its rows. `species_finder` settles which column is which.

    Examples
    --------
    >>> from evoloom.families import read_gene_map
    >>> read_gene_map({"BRCA1": "Human"})
    [('BRCA1', 'Human')]
    """
    if isinstance(source, Mapping):
        return [(str(gene), str(species)) for gene, species in source.items()]
    members = files.members(source)
    rows = [row for member in members for row in _map_rows(member)]
    if len({len(row) for row in rows}) > 1:
        raise InputError("The files of the map have different numbers of columns. Use one layout.")
    if len(members) > 1:
        tell("Files", len(members))
    tell("Entries", len(rows))
    return rows


def _map_rows(source: Any) -> list[tuple[str, ...]]:
    if files.is_file(source) and (links := _linked_genes(source)):
        tell("Format", "species:gene;gene lines")
        return links
    table = read_table(source, header=False, min_columns=2)
    columns = [table.text(place) for place in range(len(table.columns))]
    titles = [column[0] for column in columns]
    leading = {"Orthogroup": 1, "HOG": 3}.get(titles[0], 0)
    if not titles[0] and any(", " in cell for cell in columns[-1]):
        leading = 1  # OrthoFinder 1 gives the first column no title
    if not leading or {"gene", "species"} & {title.casefold() for title in titles}:
        tell("Format", f"table of {len(columns)} columns")
        return list(zip(*columns, strict=True))
    tell("Format", "OrthoFinder's orthogroups")
    return [
        (name, species)
        for species, *cells in columns[leading:]
        for cell in cells
        for gene in filter(None, cell.split(", "))
        for name in (gene, f"{species}_{gene}")  # its trees put the species first
    ]


def _linked_genes(source: Any) -> list[tuple[str, ...]]:
    """The pairs of a file in GeneRax's format, or none if it is in another."""
    raw = files.read_bytes(source)
    if binary_tables.is_spreadsheet(raw) or binary_tables.is_r_data(raw):
        return []
    lines = map(str.strip, files.decode(raw, files.source_name(source)).splitlines())
    pairs: list[tuple[str, ...]] = []
    for line in (line for line in lines if line and not line.startswith("#")):
        # "chr1:5 Homo" is a gene with a colon, and "Homo sapiens:g1" a species with a space.
        if not (link := _LINK_LINE.fullmatch(line)) or re.search(r"[^;\s]\s+[^;\s]", link[2]):
            return []
        pairs += [(gene.strip(), link[1].strip()) for gene in link[2].split(";") if gene.strip()]
    return pairs


@dataclass(frozen=True, eq=False)
class CopyNumbers:
    """`counts` is (families, species), with NaN where one is missing.

    `named_by` says where the families' names came from, and `others` are the columns of no species.
    """

    families: Array
    counts: Floats
    named_by: str
    others: tuple[str, ...]


def copy_numbers(
    table: Table, species: Sequence[str], family_column: str | None = None
) -> CopyNumbers:
    """The columns of these species, and the families' names.

    Names are in `family_column`, or else in the first column with a usual title or with text that
    never repeats. Without one, a family is called by its line.
    """
    columns = [table.find(name) for name in species]
    if absent := [name for name, column in zip(species, columns, strict=True) if column is None]:
        raise InputError(
            f"{table.name} has no column for these species of the tree: {', '.join(absent[:8])}. "
            f"Its columns are {', '.join(table.columns[:12])}. Use the same names in both."
        )
    if table.columns[0] == "Orthogroup" and not any(map(table.is_numeric, species)):
        raise InputError(f"{table.name} lists genes. Give Orthogroups.GeneCount.tsv, beside it.")
    counts = table.matrix(species)
    if (odd := (counts < 0) | (counts % 1 > 0)).any():
        row, column = np.argwhere(odd)[0]
        table.refuse(row, species[column], "is not a number of genes. Use whole numbers from 0.")
    others = tuple(column for column in table.columns if column not in columns)
    if family_column is not None and family_column not in others:
        raise InputError(
            f"{table.name} has no column {family_column!r} beside its species. Choose another.",
            choices={"family_column": others},
        )
    named = _name_column(table, others) if family_column is None else family_column
    if unused := [column or "the first" for column in others if column != named]:
        leave_out(
            f"Columns that are no species of the tree are not used: {', '.join(unused[:20])}."
        )
    if named is None:
        return CopyNumbers(np.array([f"line {n}" for n in table.lines]), counts, "line", others)
    families = np.array(table.text(table.columns.index(named)))
    return CopyNumbers(families, counts, named or "the first column", others)


def _name_column(table: Table, others: Sequence[str]) -> str | None:
    titled = [column for column in map(table.find, _NAME_COLUMNS) if column and column in others]
    texts = [c for c in others if not c or not table.is_numeric(table.columns.index(c))]
    for column in (*titled, *texts):
        if len(set(table.text(table.columns.index(column)))) == len(table):
            return column
    if titled:
        raise InputError(
            f"A name repeats in the column {titled[0]!r} of {table.name}. Give each family one "
            "row, or choose the column that names them.",
            choices={"family_column": others},
        )
    return None
