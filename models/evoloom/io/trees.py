"""Trees from Newick, NEXUS and R: one file, or a folder or zip of them."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

from evoloom.core.errors import InputError
from evoloom.core.reading import accounting, leave_out
from evoloom.io import files, nexus
from evoloom.io.binary_tables import is_r_data
from evoloom.io.r_trees import r_trees
from evoloom.io.sequence_formats import sequence_format
from evoloom.trees import Tree
from evoloom.trees.newick import next_newick

Found = tuple[str, Tree | InputError]  # a tree's name, if it has one, and it or its fault

_TREE = re.compile(r"(?:\[[^\]]*\]\s*)*+\(")
_NAMED_TREE = re.compile(r"([^\s(),:;=\[\]/#*]++)(?:[ \t]*+[:=][ \t]*+|[ \t]++)(?=\(|\[&)")
_COUNTS = re.compile(r"(?:\d{1,9}[ \t]+)?(\d{1,9})[ \t]*\n")  # PAML's and PHYLIP's: taxa, trees
_BLANK = re.compile(r"[\s;]*")
# PAML marks branches with #1 or $1, and HyPhy with {Test}.
_MARK = re.compile(r"(?:[#$]\d+(?:\.\d+)?|\{[^{}(),:;]*\})(?=[ \t]*[,):;])")
_SURELY_MARKED = re.compile(r"[\s)][#$]\d+[ \t]*[,):;]|\{[^{}(),:;]*\}[ \t]*[,):;]")


def read_tree(source: Any) -> Tree:
    """The one tree in a file, in Newick text, or as it is. Its tips must have distinct names."""
    first, *others = read_trees(source, most=2)
    if others:
        raise InputError(f"{files.source_name(source)} holds several trees. Keep the one to use.")
    repeated = [name for name, count in Counter(first.tip_names).items() if count > 1 or not name]
    if repeated:
        problem = f"two tips called {repeated[0]!r}" if repeated[0] else "a tip without a name"
        raise InputError(f"The tree has {problem}. Give each tip its own name.")
    return first


def read_trees(source: Any, most: int | None = None) -> list[Tree]:
    """Every tree in a Newick, NEXUS or R file, or in Newick text; or only the first `most`."""
    trees = []
    for _, tree in islice(_found_in(source), most):
        if isinstance(tree, InputError):
            raise tree
        trees.append(tree)
    return trees


def read_named_trees(source: Any) -> list[tuple[str, Tree]]:
    """Every tree of a file, a folder or a zip, with its name: that in the file, or the file's.

    Lines such as OrthoFinder's `OG0000001: (…);` name a tree. A tree or a file that cannot be read
    is reported and left out, unless that leaves none.
    """
    return named_trees_in(files.members(source))


def named_trees_in(members: list[Any]) -> list[tuple[str, Tree]]:
    """As `read_named_trees`, for files picked from `files.members`."""
    named: list[tuple[str, Tree]] = []
    faults: list[InputError] = []
    origins: dict[str, str] = {}
    remarks: list[str] = []
    for member, stem in zip(members, _stems(members), strict=True):
        with accounting() as account:
            try:
                found = [*_found_in(member)]
            except InputError as error:
                found = [("", error)]
        remarks += account.left_out
        for name, (_, tree) in zip(_names(found, stem, len(members) == 1), found, strict=True):
            if isinstance(tree, InputError):
                faults.append(tree)
                continue
            if name in origins:
                places = " and ".join(dict.fromkeys([origins[name], files.source_name(member)]))
                raise InputError(
                    f"There are two trees for {name[:60]!r}, in {places}. Give one for each family."
                )
            origins[name] = files.source_name(member)
            named.append((name, tree))
    if not named:
        raise faults[0]
    if faults:
        leave_out(f"Trees or files that are not used: {len(faults):,}. The first is {faults[0]}")
    for remark in remarks[:3]:
        leave_out(remark)
    if remarks[3:]:
        leave_out(f"There are {len(remarks) - 3:,} more such remarks.")
    return named


def _stems(members: list[Any]) -> list[str]:
    """Each file's name less its ending; or its folder's, if all files have one name."""
    paths = [PurePosixPath(files.source_name(member).removesuffix(".gz")) for member in members]
    if len(paths) > 1 and len({path.name for path in paths}) == 1:
        return [path.parent.name for path in paths]
    return [re.sub(r"(?<=.)_tree(_id)?$", "", path.stem) for path in paths]


def _names(found: list[Found], stem: str, alone: bool) -> list[str]:
    own = [name for name, _ in found]
    if len(found) == 1:
        return [own[0] if own[0] and alone else stem]
    if len(set(own)) > 1 and alone:
        return [name or str(number) for number, name in enumerate(own, 1)]
    return [str(number) if alone else f"{stem} {number}" for number in range(1, len(found) + 1)]


def _found_in(source: Any) -> Iterator[Found]:
    """At least one tree or fault."""
    if isinstance(source, Tree):
        yield "", source
        return
    typed = type(source) is str and re.fullmatch(r"(?s)\s*(\[.*?\]\s*)?\(.*[);\d]\s*", source)
    name = "The text" if typed else files.source_name(source)
    if not typed and is_r_data(raw := files.read_bytes(source)):
        yield from r_trees(raw, name)
        return
    text, count = source if typed else files.decode(raw, name), 0
    for title, tree in (_nexus_trees if nexus.is_nexus(text) else _newick_trees)(text, name):
        count += 1
        yield title, InputError(f"{name}: {tree}") if isinstance(tree, InputError) else tree
    if not count:
        raise InputError(f"{name} holds no tree. Use Newick, such as ((a,b),c); or NEXUS.")


def _unmarked(text: str, start: int, stop: int, tree: Tree | InputError) -> Tree | None:
    """The tree without its branch marks, unless it has none or they tell its tips apart."""
    written = re.sub(r"\[[^\][]*\]", "", text[start:stop])
    if not _SURELY_MARKED.search(written):
        return None
    try:
        bare, _ = next_newick(_MARK.sub("", written))
    except InputError:
        return None
    distinct = len(set(tree.tip_names)) if isinstance(tree, Tree) else 0
    return bare if bare and len(set(bare.tip_names)) >= distinct else None


def _tree_at(text: str, start: int, stop: int, name: str) -> tuple[Tree | InputError, int]:
    """A tree or its fault, and where the text goes on."""
    found: Tree | InputError | None
    try:
        found, end = next_newick(text, start, stop)
    except InputError as error:
        found, end = error, text.find(";", start, stop) + 1 or stop
    found = found or InputError("A tree is empty. Remove it.")
    if bare := _unmarked(text, start, end, found):
        leave_out(f"The marks on branches in {name}, such as #1 or {{Test}}, are not used.")
    return bare or found, end


def _newick_trees(text: str, name: str) -> Iterator[Found]:
    """Trees start a line, follow another, or follow their name. Other lines are reported."""
    place, unused = 0, []
    promised: int | None = None  # trees still to come, by the last line of counts
    if not _TREE.match(text.lstrip()) and sequence_format(text):
        place = text.find("\n(") + 1 or len(text)
        unused += [0] if place < len(text) else []
    while (place := _BLANK.match(text, place).end()) < len(text):  # type: ignore[union-attr]
        line_end = text.find("\n", place) + 1 or len(text)
        line, label = text[place:line_end], _NAMED_TREE.match(text, place)
        is_comment = line.startswith(("#", "/", "*"))
        if counts := _COUNTS.fullmatch(line):
            promised, place = int(counts[1]) or None, line_end
        elif re.match(r"(?i)//\s*end of file", line) or (promised == 0 and not is_comment):
            unused.append(place)
            break
        elif label or _TREE.match(text, place) or (not is_comment and _is_damaged_tree(line)):
            tree, place = _tree_at(text, label.end() if label else place, len(text), name)
            promised = promised and promised - 1
            yield label[1] if label else "", tree
        else:
            unused += [] if line.startswith("#") or line.strip() == "//" else [place]
            place = line_end
    if unused:
        words = text[unused[0] : unused[0] + 40].partition("\n")[0]
        number = text.count("\n", 0, unused[0]) + 1
        leave_out(f"Text in {name} that is not a tree is not used, from line {number}: {words!r}.")


def _is_damaged_tree(line: str) -> bool:
    return line.count("(") > line.count(")") or (")" in line and line.rstrip().endswith(";"))


def _nexus_trees(text: str, name: str) -> Iterator[Found]:
    blocks = nexus.blocks(text)
    taxa = nexus.taxon_labels(blocks)
    spelling = nexus.Spelling(taxa or nexus.row_labels(blocks))
    for block in blocks:
        words = nexus.words(block.first("translate"))
        numbered = {str(n): label for n, label in enumerate(taxa, 1)} | {t: t for t in taxa}
        translation = dict(zip(words[::2], words[1::2], strict=False)) or numbered
        for command in block.commands if block.name == "trees" else ():
            if command.name not in ("tree", "utree"):
                continue
            opening = re.compile(r"(?:\[[^\]]*\]|[^=\[])*+=").match(
                text, command.start, command.stop
            )
            tree, _ = _tree_at(
                text, opening.end() if opening else command.start, command.stop, name
            )
            if isinstance(tree, Tree):
                tips = tuple(spelling.of(translation.get(tip, tip)) for tip in tree.tip_names)
                tree = tree.replace(names=tips + tree.names[tree.n_tips :])
            yield nexus.unquote(command.body.partition("=")[0].strip(" *\t\n")), tree
