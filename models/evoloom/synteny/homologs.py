"""Homologous genes: our own search of proteins, or a table of another program's hits."""

from typing import Any, NamedTuple

import numpy as np

from evoloom.core.arrays import Array, Floats, Ints
from evoloom.core.errors import InputError
from evoloom.core.parallel import parallel_map
from evoloom.core.progress import Progress, portion, silent
from evoloom.core.reading import leave_out, tell
from evoloom.io.alignments import AMINO_ACIDS
from evoloom.io.tables import Table, read_table
from evoloom.synteny import _seed_kernels as seeds
from evoloom.synteny._alignment_kernels import LETTERS, SCORES, local_scores
from evoloom.synteny.dots import Links
from evoloom.synteny.sequences import UNKNOWN, Genes

EVALUE = 1e-5
MOST_PARTNERS = 200
_LAMBDA, _K = 0.267, 0.041  # Karlin and Altschul's constants for BLOSUM62 with gaps of 11 + k
_GROUPS = ("KREDQN", "C", "G", "H", "ILV", "M", "F", "Y", "W", "P", "STA")  # Buchfink et al. 2015
# Those constants hold for proteins of the usual composition, here in thousandths.
_USUAL = np.array([78, 51, 45, 54, 19, 43, 63, 74, 22, 51, 90, 57, 22, 39, 52, 71, 58, 13, 32, 64])
_USUAL_SCORES = SCORES[:, :UNKNOWN] @ _USUAL / _USUAL.sum()
_SHAPES = (
    "1111011101101111",
    "110110010111010111011",
    "11100101100010110101111",
)
_CHANCE_MATCHES = 4  # of a seed in the whole proteome, at most
_LEAST_UNGAPPED = 60.0
_RESIDUES_PER_TASK = 60_000
_BLAST_COLUMNS = 12


class Hits(NamedTuple):
    """A table of homologous pairs, as `read_hits` returns it.

    Attributes
    ----------
    name : str
        What messages call the file.
    first, second : array (rows,) of str
        The names as written. A pair may be listed several times and both ways round.
    score : array (rows,)
        The bit score, or 1 if the table has none.
    evalue : array (rows,)
        The E-value, or 0 if the table has none.
    """

    name: str
    first: Array
    second: Array
    score: Floats
    evalue: Floats


def find_homologs(
    genes: Genes,
    others: Genes | None = None,
    *,
    evalue: float = EVALUE,
    progress: Progress = silent,
) -> Links:
    """Find the pairs of similar proteins within one genome, or between two.

    Spaced seeds in an alphabet of eleven letters propose pairs. Each seed is just long enough to
    be rare in this proteome, so time grows with its size and not with the square. Pairs that are
    alike around a seed are aligned in full, by BLOSUM62 with a correction for local composition.
    In a huge family, a gene is paired with at most 200 of those that follow it in the file.

    Parameters
    ----------
    genes, others : Genes
        From `read_genes`. Without `others`, the genome is compared with itself.
    evalue : float
        The most matches as good that one gene may be expected to have by chance.
    progress : callable, optional
        Told the share that is done.

    Returns
    -------
    Links
        Each pair once: `first` as a place in `genes`, `second` in `others` (or a later place in
        `genes`), and the `score` in bits.

    References
    ----------
    Buchfink, Xie and Huson (2015), Nature Methods 12:59; Farrar (2007), Bioinformatics 23:156.

    Examples
    --------
    >>> from evoloom import synteny
    >>> protein = "MSIPETQKGVIFYESHGKLEYKDIPVPKPKANELLINVKYSGVCHTDLHAWHGDWPLPVK"
    >>> copies = {"a": protein, "b": protein[::-1], "c": protein.replace("K", "R")}
    >>> links = synteny.find_homologs(synteny.read_genes(copies))
    >>> links.first.tolist(), links.second.tolist()
    ([0], [2])
    """
    genomes = [genes] if others is None else [genes, others]
    margin = np.full(seeds.MARGIN, UNKNOWN, np.uint8)
    residues = np.concatenate([margin, *(genome.residues for genome in genomes), margin])
    lengths = np.concatenate([np.diff(genome.starts) for genome in genomes])
    starts = seeds.MARGIN + np.append(0, np.cumsum(lengths))
    owner = np.repeat(np.arange(-1, lengths.size, dtype=np.int32), [seeds.MARGIN, *lengths])
    offset, searched = (0 if others is None else len(genes)), genomes[-1].residues.size
    chains, bias = _index(residues, starts, int(starts[offset]), portion(progress, 0, 0.25))

    def search(batch: Ints) -> tuple[Ints, Floats]:
        words = np.ndarray(residues.size - 7, np.int64, residues, strides=(1,))
        pairs = seeds.candidates(
            residues, words, bias, starts, owner, chains, batch, _LEAST_UNGAPPED, MOST_PARTNERS
        )
        bits = bit_scores(local_scores(residues, bias, starts, pairs))
        kept = bits >= np.log2(lengths[pairs].min(axis=1) * searched / evalue)
        return pairs[kept], bits[kept]

    # Early genes have the most later ones to meet, so each task takes some from everywhere.
    tasks = 1 + genes.residues.size // _RESIDUES_PER_TASK
    batches = [np.arange(task, len(genes), tasks) for task in range(tasks)]
    found = parallel_map(search, batches, portion(progress, 0.25, 1), threads=True, portable=True)
    pairs, bits = (np.concatenate(part) for part in zip(*found, strict=True))
    return Links(pairs[:, 0], pairs[:, 1] - offset, bits).take(np.lexsort(pairs.T[::-1]))


def bit_scores(scores: Floats) -> Floats:
    return (_LAMBDA * scores - np.log(_K)) / np.log(2)


def _index(residues: Array, starts: Ints, targets: int, progress: Progress) -> tuple[Array, Array]:
    """(shapes, residues) chains of equal seeds, and each residue's bias."""
    shares = np.bincount(residues[:: 1 + residues.size // 10**6], minlength=LETTERS)[:UNKNOWN] + 1.0
    shares /= shares.sum()
    group = [next(k for k, own in enumerate(_GROUPS) if acid in own) for acid in AMINO_ACIDS]
    groups = np.array([*group, seeds.MASKED], np.uint8)
    letters, bias = seeds.composition(residues, starts, groups, _USUAL_SCORES)
    rarity = np.zeros(seeds.MASKED + 1, np.int64)  # in hundredths of a bit
    rarity[: len(_GROUPS)] = -100 * np.log2(np.bincount(group, shares))
    needed = int(100 * np.log2(max(residues.size - targets, 10**5) / _CHANCE_MATCHES))
    chains = np.empty((len(_SHAPES), residues.size), np.int32)

    def link(row: int) -> None:
        shape = np.array([k for k, mark in enumerate(_SHAPES[row]) if mark == "1"])
        chains[row] = seeds.seed_chains(letters, shape, rarity, needed, targets)

    parallel_map(link, range(len(_SHAPES)), progress, threads=True)
    return chains, bias


def read_hits(source: Any) -> Hits:
    """Read BLAST's, DIAMOND's or MMseqs2's tabular output, or any list of homologous pairs.

    Parameters
    ----------
    source : path or DataFrame
        The twelve columns of `-outfmt 6` or 7, or two columns of names and optionally a score.
        Under a header, columns such as `gene1`, `gene2`, `bitscore` and `evalue` may be anywhere.

    Returns
    -------
    Hits
        The names and scores of every row but a sequence's match with itself.

    Examples
    --------
    >>> import pandas as pd
    >>> from evoloom import synteny
    >>> table = pd.DataFrame({"gene1": ["a", "a"], "gene2": ["a", "b"], "bitscore": [410, 95.5]})
    >>> synteny.read_hits(table).score.tolist()
    [95.5]
    """
    if isinstance(source, Hits):
        return source
    table = read_table(source, min_columns=2)
    if table.has_header and _gene_columns(table) is None and _all_names(table):
        table = read_table(source, header=False, min_columns=2)
    columns = _gene_columns(table) or (0, 1)
    first, second = (np.array(table.text(column), object) for column in columns)
    score, evalue = _measures(table)
    if (blank := (first == "") | (second == "")).any():
        raise InputError(
            f"{table.name}, line {table.lines[blank.argmax()]}, does not name two genes. Choose "
            "a table of hits, as from BLAST or DIAMOND with -outfmt 6."
        )
    if not (kept := first != second).any():
        raise InputError(f"In {table.name} each gene matches only itself. Keep more hits a query.")
    tell("Hits", int(kept.sum()))
    return Hits(table.name, first[kept], second[kept], score[kept], evalue[kept])


def _gene_columns(table: Table) -> tuple[str, str] | None:
    first = table.find("gene1", "qseqid", "qaccver", "query", "query id", "paralog1", "gene_a")
    second = table.find(
        "gene2", "sseqid", "saccver", "subject", "subject id", "target", "paralog2", "gene_b"
    )
    return (first, second) if first and second else None


def _all_names(table: Table) -> bool:
    return not any(map(table.is_numeric, range(len(table.columns))))


def _measures(table: Table) -> tuple[Floats, Floats]:
    """The score and the E-value of each row."""
    width = len(table.columns)
    score: str | int | None = table.find("bitscore", "bits", "score")
    evalue: str | int | None = table.find("evalue")
    if not table.has_header and width >= _BLAST_COLUMNS:
        score, evalue = _BLAST_COLUMNS - 1, _BLAST_COLUMNS - 2
    elif not table.has_header and width == 3:
        if np.nanmax(table.numbers(2)) <= 10 and np.nanmedian(table.numbers(2)) < 1e-3:
            evalue = 2
        else:
            score = 2
    elif not table.has_header and width > 3:
        raise InputError(
            f"{table.name} has {width} columns and no header, so it is not BLAST's table of "
            "twelve. Write it with -outfmt 6, or name the columns gene1, gene2 and bitscore."
        )
    tell("Format", "Pairs of genes" if score is None or evalue is None else "BLAST table")
    chance = np.zeros(len(table)) if evalue is None else table.numbers(evalue, missing=False)
    if score is not None:
        return table.numbers(score, missing=False), chance
    if evalue is None:
        return np.ones(len(table)), chance
    return -np.log2(np.clip(chance, 1e-300, 0.5)), chance


def link_hits(hits: Hits, genes: Genes, evalue: float = EVALUE) -> Links:
    """Each pair of `genes` that has a hit of at most `evalue`, once, with its best score."""
    names = [*hits.first, *hits.second]
    found = genes.locate(names, hits.name)
    ends = np.sort(found.reshape(2, -1), axis=0)
    if (ends[0] < 0).all():
        raise InputError(
            f"No row of {hits.name} names two genes of {genes.name}: its first has "
            f"{names[0][:60]!r} and {hits.second[0][:60]!r}. Choose hits of the genome against "
            "itself."
        )
    if unknown := np.count_nonzero(ends[0] < 0):
        leave_out(
            f"{unknown:,} hits in {hits.name} are not used, as they name a sequence that is not "
            f"among the genes, such as {names[found.argmin()][:60]}."
        )
    if weak := np.count_nonzero(hits.evalue > evalue):
        leave_out(f"{weak:,} hits in {hits.name} are not used, for an E-value above {evalue:g}.")
    rows = np.flatnonzero((ends[0] >= 0) & (ends[0] != ends[1]) & (hits.evalue <= evalue))
    rows = rows[np.argsort(-hits.score[rows], kind="stable")]
    best = np.unique(ends[0, rows] * len(genes) + ends[1, rows], return_index=True)[1]
    return Links(ends[0], ends[1], hits.score).take(rows[best])
