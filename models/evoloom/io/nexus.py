"""The little of NEXUS that trees, alignments and distances share."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_QUOTED = r"'(?:[^'\n]|'')*'"
_WORD = re.compile(rf"{_QUOTED}|[^\s,]+")
_PIECE = re.compile(rf"(?<!\w){_QUOTED}|[\[\];]")


def is_nexus(text: str) -> bool:
    return re.match(r"\s*#nexus", text, re.IGNORECASE) is not None


class Command(NamedTuple):
    """Its name in lower case, its text without comments, and where it stands in the file."""

    name: str
    body: str
    start: int
    stop: int


class Block(NamedTuple):
    name: str
    commands: list[Command]

    def first(self, name: str) -> str:
        """The text of the first command of this name, or "" if there is none."""
        return next((command.body for command in self.commands if command.name == name), "")


class Spelling:
    """In NEXUS, Homo_sapiens and 'Homo sapiens' are one name. It is spelt as it first was."""

    def __init__(self, names: Iterable[str]) -> None:
        self._first = {name.replace(" ", "_"): name for name in [*names][::-1]}

    def of(self, name: str) -> str:
        return self._first.setdefault(name.replace(" ", "_"), name)


def blocks(text: str) -> list[Block]:
    found: list[Block] = []
    start = kept_from = text.index("#") + 6
    depth, kept = 0, []
    position = start
    while match := _PIECE.search(text, position):
        token, position = match.group(), match.end()
        if token[0] == "'" and depth:  # an apostrophe in a comment opens nothing
            position = match.start() + 1
        elif token == "[":
            if not depth:
                kept.append(text[kept_from : match.start()])
            depth += 1
        elif token == "]" and depth:
            depth, kept_from = depth - 1, position
        elif token == ";" and not depth:
            whole = "".join([*kept, text[kept_from : match.start()]])
            name, body = [*whole.split(None, 1), "", ""][:2]
            if name.lower() == "begin":
                found.append(Block(body.strip().lower(), []))
            elif found:
                found[-1].commands.append(Command(name.lower(), body, start, position))
            start, kept_from, kept = position, position, []
    return found


def block(text: str, *names: str) -> dict[str, str]:
    """The text of each command in the blocks with these names; the first of two alike wins."""
    commands = [c for found in blocks(text) if found.name in names for c in found.commands]
    return {command.name: command.body for command in commands[::-1]}


def taxon_labels(found: list[Block]) -> list[str]:
    return words(next(filter(None, (one.first("taxlabels") for one in found)), ""))


def row_labels(found: list[Block]) -> list[str]:
    """The word that starts each line of a matrix."""
    return [first_word(line)[0] for one in found for line in one.first("matrix").split("\n")]


def words(body: str) -> list[str]:
    """Split at spaces and commas, and take the quotes off."""
    return [unquote(word) for word in _WORD.findall(body)]


def first_word(line: str) -> tuple[str, str]:
    match = _WORD.search(line)
    return (unquote(match.group()), line[match.end() :]) if match else ("", "")


def unquote(word: str) -> str:
    return word[1:-1].replace("''", "'") if re.fullmatch(_QUOTED, word) else word


def options(body: str) -> dict[str, str]:
    """`gap=- interleave` as {"gap": "-", "interleave": "yes"}, in lower case."""
    pairs = re.findall(r"""(\w+)(?:\s*=\s*("[^"]*"|\S+))?""", body.lower())
    return {key: value.strip("\"'") or "yes" for key, value in pairs}
