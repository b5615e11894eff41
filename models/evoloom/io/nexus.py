"""The little of NEXUS that trees, alignments and distances share."""

import re

_QUOTED = r"'(?:[^'\n]|'')*'"
_WORD = re.compile(rf"{_QUOTED}|[^\s,]+")
_PIECE = re.compile(rf"(?<!\w){_QUOTED}|[\[\];]")


def is_nexus(text: str) -> bool:
    return re.match(r"\s*#nexus", text, re.IGNORECASE) is not None


def commands(text: str) -> list[tuple[str, str, str, int, int]]:
    """(block, command, its text without comments, start, stop) for each command."""
    found, block = [], ""
    start = kept_from = text.lower().index("#nexus") + 6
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
            block = body.strip().lower() if name.lower() == "begin" else block
            found.append((block, name.lower(), body, start, position))
            start, kept_from, kept = position, position, []
    return found


def block(text: str, *names: str) -> dict[str, str]:
    """The text of each command in the blocks with these names; the first of two alike wins."""
    return {name: body for inside, name, body, *_ in commands(text)[::-1] if inside in names}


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
