"""A Newick reader that does not recurse, so that depth is no limit."""

import math
import re
from collections.abc import Iterator

from evoloom.core.errors import InputError, check_limit
from evoloom.trees.tree import Tree, as_support

MAX_NODES = 1_000_000
_TOKEN = re.compile(
    r"""\[[^\]]*\] | '(?:[^']|'')*' | "[^"]*" | [(),:;]
    | [^\s()\[\],:;'"] (?:[^()\[\],:;\n]* [^\s()\[\],:;])? | \S""",
    re.VERBOSE,
)


def parse_newick(text: str) -> Tree:
    """The first tree in Newick text.

    Underscores stay as they are and [comments] are skipped. An unquoted number on an inner node is
    its support. A tree is rooted if it has two branches at its base, unless [&R] or [&U] says
    otherwise. Tips are numbered in the order in which they are written.
    """
    for tree in iterate_newick(text):
        return tree
    raise InputError("There is no tree in the text. Newick looks like ((a,b),c);")


def iterate_newick(text: str, start: int = 0, stop: int | None = None) -> Iterator[Tree]:
    """Each tree in `text[start:stop]`. Errors give the line and column within all of `text`."""
    tokens = _TOKEN.finditer(text, start, len(text) if stop is None else stop)
    while tree := _next_tree(text, tokens):
        yield tree


def _next_tree(text: str, tokens: Iterator[re.Match[str]]) -> Tree | None:
    parent, names, length, support = [-1], [""], [math.nan], [math.nan]
    node, rooted, previous, place = 0, None, "", 0

    def fault(problem: str) -> InputError:
        line, column = text.count("\n", 0, place) + 1, place - text.rfind("\n", 0, place)
        near = " ".join(text[max(0, place - 20) : place + 20].split())
        return InputError(
            f"The Newick tree {problem} at line {line}, column {column}, near {near!r}. "
            "Correct it there."
        )

    for match in tokens:
        token, place = match.group(), match.start()
        if token in "[]'\"":
            raise fault(f"has an unmatched {token}")
        if token[0] == "[":
            if not previous and token.upper() in ("[&R]", "[&U]"):
                rooted = token.upper() == "[&R]"
            elif previous == "length" and node and (value := as_support(token[1:-1])) is not None:
                support[node] = value  # RAxML's branch labels
            continue
        if previous == ":":
            try:
                length[node] = float(token)
            except ValueError:
                raise fault(f"has {token[:30]!r} in place of a branch length") from None
            if not math.isfinite(length[node]):
                raise fault("has a branch length that is not a finite number")
            token = "length"
        elif token in "(,":
            if token == "(" and previous == "label" and len(parent) == 1:
                raise fault(f"has stray text, {names[0][:30]!r}, before its first bracket")
            if token == "(" and previous not in ("", "(", ","):
                raise fault("lacks a comma or semicolon")
            if token == "," and node == 0:
                raise fault("has a comma outside its brackets")
            parent.append(node if token == "(" else parent[node])
            node = len(names)
            check_limit(node, MAX_NODES, "Nodes in the tree", "Use a smaller tree.")
            names.append("")
            length.append(math.nan)
            support.append(math.nan)
        elif token == ")":
            if node == 0:
                raise fault("closes a bracket that was never opened")
            node = parent[node]
        elif token == ";":
            if previous:
                break
            continue
        elif token == ":":
            if previous == "length":
                raise fault("has two lengths on one branch")
        else:
            if previous == "label" and text[place - 1] == "\n" and token[0] not in "'\"":
                raise fault("has a line break inside a name, or lacks a comma")
            if previous in ("label", "length"):
                raise fault("lacks a comma or semicolon")
            if previous == ")" and (value := as_support(token)) is not None:
                support[node] = value
            elif token[0] in "'\"":
                names[node] = token[1:-1].replace("''", "'")
            elif previous != ")" and re.search(r":\s*\d+,$", text[max(0, place - 20) : place]):
                if re.match(r"\d+\s*[,)]", text[place : place + 40]):
                    raise fault("seems to have a decimal comma in a branch length")
                names[node] = token
            else:
                names[node] = token
            token = "label"
        previous = token
    if not previous:
        return None
    if node != 0 or previous == ":":
        raise fault("ends before all its brackets are closed")
    if len(parent) == 1:
        raise fault("has no brackets")
    if rooted is None:
        rooted = parent.count(0) <= 2
    return Tree.from_parents(parent, length, names, support, rooted)
