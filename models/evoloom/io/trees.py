"""Trees from Newick and NEXUS."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from evoloom.core.errors import InputError
from evoloom.io import files, nexus
from evoloom.trees import Tree
from evoloom.trees.newick import iterate_newick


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
    """Every tree in a Newick or NEXUS file, or in Newick text; or only the first `most`."""
    if isinstance(source, Tree):
        return [source]
    typed = type(source) is str and re.fullmatch(r"(?s)\s*(\[.*?\]\s*)?\(.*[);\d]\s*", source)
    name, text = ("The text", source) if typed else (files.source_name(source), None)
    text = files.read_text(source) if text is None else text
    try:
        trees = list(islice(_nexus_trees(text) if nexus.is_nexus(text) else _newick(text), most))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if not trees:
        raise InputError(f"{name} holds no tree. Use Newick, such as ((a,b),c); or NEXUS.")
    return trees


def _newick(text: str) -> Iterator[Tree]:
    # PAML and PHYLIP put counts on a line of their own above the tree; others, # comments.
    header = re.match(r"(?:[ \t]*(?:#.*|\d+(?:[ \t]+\d+)?[ \t]*)?\n)*", text)
    return iterate_newick(text, header.end() if header else 0)


def _nexus_trees(text: str) -> Iterator[Tree]:
    translation: dict[str, str] = {}
    for block, command, body, start, stop in nexus.commands(text):
        if command == "taxlabels":
            labels = nexus.words(body)
            translation = {str(i): name for i, name in enumerate(labels, 1)}
            translation.update(zip(labels, labels, strict=True))
        elif block == "trees" and command == "translate":
            words = nexus.words(body)
            translation = dict(zip(words[::2], words[1::2], strict=False))
        elif block == "trees" and command in ("tree", "utree"):
            opening = re.compile(r"(?:\[[^\]]*\]|[^=\[])*+=").match(text, start, stop)
            for tree in iterate_newick(text, opening.end() if opening else start, stop):
                tips = tuple(translation.get(name, name) for name in tree.tip_names)
                yield tree.replace(names=tips + tree.names[tree.n_tips :])
