"""Trees in R data files: ape's `phylo` objects, alone or in lists."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from evoloom.core.errors import InputError, check_limit
from evoloom.io.binary_tables import r_objects
from evoloom.trees.newick import MAX_NODES
from evoloom.trees.tree import Tree, as_support


def r_trees(raw: bytes, name: str) -> list[tuple[str, Tree]]:
    """Each tree of an .rda or .rds file, with any name that it has in R; at least one."""
    found = [
        ("" if title == name else title, _tree(phylo, name))
        for title, phylo in _phylo_objects("", r_objects(raw, name))
    ]
    if not found:
        raise InputError(f"{name} holds no `phylo` object. Save the tree with ape's write.tree.")
    return found


def _phylo_objects(title: str, value: Any) -> Iterator[tuple[str, Mapping[str, Any]]]:
    if isinstance(value, Mapping) and "edge" in value and "Nnode" in value:
        yield title, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _phylo_objects(str(key), item)
    elif isinstance(value, list):
        for item in value:
            yield from _phylo_objects("", item)


def _tree(phylo: Mapping[str, Any], name: str) -> Tree:
    """ape numbers the tips from 1, then the root, then the other nodes."""
    try:
        above, below = np.asarray(phylo["edge"], int).T - 1
        nodes, tips = below.size + 1, [str(tip) for tip in phylo["tip.label"]]
        check_limit(nodes, MAX_NODES, "Nodes in the tree", "Use a smaller tree.")
        parent, length = np.full(nodes, -1), np.full(nodes, np.nan)
        parent[below], length[below] = above, phylo.get("edge.length", np.nan)
        length[len(tips)] = np.ravel(phylo.get("root.edge", np.nan))[0]
        labels = phylo.get("node.label", [""] * (nodes - len(tips)))
        inner = ["" if label is None else str(label) for label in labels]
        support = [as_support(label) for label in inner]
        return Tree.from_parents(
            parent,
            length,
            tips + [label if s is None else "" for label, s in zip(inner, support, strict=True)],
            np.array([None] * len(tips) + support, float),
            rooted="root.edge" in phylo or int(np.sum(above == len(tips))) <= 2,
        )
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(
            f"A tree in {name} cannot be read as a `phylo` object. Save it with ape's write.tree."
        ) from error
