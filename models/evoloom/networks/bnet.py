"""Logical rules as text, in the `.bnet` format of BoolNet and PyBoolNet."""

import re
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from evoloom.core.arrays import Array, Bools
from evoloom.core.errors import InputError, check_limit
from evoloom.io.files import read_text, source_name
from evoloom.networks.boolean import MAX_INPUTS, LogicalNetwork, bits

MAX_GENES = 1000
MAX_CHARACTERS = 2_000_000
MAX_NESTING = 100
MAX_ROWS = 2**25  # of all the truth tables together
MAX_WORK = 1e10  # symbols × rows

_NAME = r"\w[\w.]*"
_GENE = re.compile(rf"(?![\d.]+$){_NAME}")
_HEADER = re.compile(r"targets?\W+(factors?|functions?|rules?)\b.*", re.IGNORECASE)
_RULE = re.compile(rf"({_NAME}) *(?:[,;\t]|[*']? *=)(.*)")
_TOKEN = re.compile(rf"{_NAME}|&&|\|\||\S")
_SPELLINGS = {"and": "&", "&&": "&", "or": "|", "||": "|", "not": "!", "~": "!"}
_SPELLINGS |= {"true": "1", "false": "0"}
# Of the number of true arguments, the number of arguments, and the threshold.
_COUNTING: dict[str, Callable[[Array, int, int], Bools]] = {
    "all": lambda on, count, _: on == count,
    "any": lambda on, count, _: on > 0,
    "maj": lambda on, count, _: 2 * on > count,
    "sumgt": lambda on, _, threshold: on > threshold,
    "sumlt": lambda on, _, threshold: on < threshold,
}


class _Formula:
    """Recursive descent, in which a value is a whole column of the truth table."""

    def __init__(self, text: str, where: str) -> None:
        words = _TOKEN.findall(text)
        self.tokens = [*(_SPELLINGS.get(word.lower(), word) for word in words), ""]
        self.where, self.at = where, 0
        self.regulators = list(
            dict.fromkeys(
                token
                for token, following in zip(self.tokens, self.tokens[1:], strict=False)
                if _GENE.fullmatch(token) and following != "("
            )
        )
        check_limit(len(self.regulators), MAX_INPUTS, f"{where}, inputs", "Split the rule in two.")
        self.rows = 2 ** len(self.regulators)

    def table(self) -> Bools:
        self.columns = {"0": np.zeros(self.rows, bool), "1": np.ones(self.rows, bool)} | {
            name: np.tile(np.repeat([False, True], 1 << bit), self.rows >> bit + 1)
            for bit, name in enumerate(self.regulators)
        }
        table = self._either(0)
        self._expect("", "&, | or the end of the rule")
        del self.columns
        return table

    def _take(self, token: str) -> bool:
        found = self.tokens[self.at] == token
        self.at += found
        return found

    def _refuse(self, wanted: str) -> NoReturn:
        found = repr(self.tokens[self.at][:40]) if self.tokens[self.at] else "the end of the rule"
        raise InputError(f"{self.where}: expected {wanted}, but found {found}.")

    def _expect(self, token: str, wanted: str) -> None:
        if not self._take(token):
            self._refuse(wanted)

    def _either(self, depth: int) -> Bools:
        check_limit(depth, MAX_NESTING, f"{self.where}, nested brackets", "Simplify the rule.")
        value = self._both(depth)
        while self._take("|"):
            value = value | self._both(depth)
        return value

    def _both(self, depth: int) -> Bools:
        value = self._factor(depth)
        while self._take("&"):
            value = value & self._factor(depth)
        return value

    def _factor(self, depth: int) -> Bools:
        negated = False
        while self._take("!"):
            negated = not negated
        token = self.tokens[self.at]
        if self._take("("):
            value = self._either(depth + 1)
            self._expect(")", "a closing bracket")
        elif token.lower() in _COUNTING and self.tokens[self.at + 1] == "(":
            self.at += 2
            value = self._count(token.lower(), depth + 1)
        elif token in self.columns:
            self.at += 1
            value = self.columns[token]
        else:
            self._refuse(f"a gene, 0, 1, a bracket or one of {', '.join(_COUNTING)}")
        return ~value if negated else value

    def _count(self, function: str, depth: int) -> Bools:
        on, count, threshold = self._either(depth).astype(np.int32), 1, None
        while self._take(","):
            token = self.tokens[self.at]
            is_count = function.startswith("sum") and re.fullmatch(r"[0-9]{1,6}", token)
            if is_count and self.tokens[self.at + 1] == ")":
                threshold, self.at = int(token), self.at + 1
            else:
                on, count = on + self._either(depth), count + 1
        if function.startswith("sum") and threshold is None:
            self._refuse(f"a whole number as the last argument of {function}")
        self._expect(")", "a closing bracket")
        return _COUNTING[function](on, count, threshold or 0)


def parse_rules(text: str, name: str = "The rules") -> LogicalNetwork:
    """A network from lines of `target, formula` or `target = formula`. Nothing is executed.

    Formulas use ! & | (or not, and, or), brackets, 0 and 1, and BoolNet's all, any, maj, sumgt
    and sumlt. # starts a comment. A gene that has no rule is an input and keeps its state.

    >>> parse_rules("A = not B\\nB = A & B").step([0, 0]).tolist()
    [True, False]
    """
    check_limit(len(text), MAX_CHARACTERS, f"Characters in {name}", "Use a smaller network.")
    # Spreadsheets add quotes and empty cells.
    lines = [
        line.partition("#")[0].replace('"', "").strip("\ufeff\xa0 \t,;")
        for line in text.splitlines()
    ]
    header = next((i for i, line in enumerate(lines) if _is_header(line)), -1)
    notes = [f"{name}: the text above the header was left out."] * any(lines[: max(header, 0)])
    formulas: dict[str, _Formula] = {}
    for number, line in enumerate(lines[header + 1 :], header + 2):
        if not line or _is_header(line):
            continue
        where, rule = f"{name}, line {number}", _RULE.fullmatch(line)
        if not rule or not _GENE.fullmatch(rule[1]) or rule[1].lower() in _SPELLINGS:
            raise InputError(
                f"{where}: {line[:40]!r} is not a rule. Write one such as “A, B & !C”, with "
                "letters, digits and _ in names, or start the line with # to make it a comment."
            )
        if rule[1] in formulas:
            raise InputError(
                f"{where}: {rule[1][:40]} has a second rule. Join the two with |; probabilistic "
                "networks are not supported."
            )
        formulas[rule[1]] = _Formula(rule[2], where)
        check_limit(len(formulas), MAX_GENES, f"Genes in {name}", "Use a smaller network.")
    if not formulas:
        raise InputError(f"{name}: there are no rules. Write one to a line, such as “A, B & !C”.")
    used = dict.fromkeys(gene for formula in formulas.values() for gene in formula.regulators)
    free = [gene for gene in used if gene not in formulas]
    spellings = {gene.lower(): gene for gene in formulas}
    for gene in free:
        if gene.lower() in spellings:
            raise InputError(
                f"{name}: {gene[:40]} has no rule, but {spellings[gene.lower()][:40]} has. Spell "
                "them alike, or give each a rule."
            )
        formulas[gene] = _Formula(gene, name)
    if free:
        notes.append(f"These genes have no rule, so they keep their state: {', '.join(free)}.")
    parsed, remedy = formulas.values(), "Use fewer genes or shorter rules."
    check_limit(len(parsed), MAX_GENES, f"Genes in {name}", remedy)
    check_limit(sum(f.rows for f in parsed), MAX_ROWS, f"Truth-table rows in {name}", remedy)
    work = sum(f.rows * len(f.tokens) for f in parsed)
    check_limit(work, MAX_WORK, f"Symbols × truth-table rows in {name}", remedy)
    index = {gene: i for i, gene in enumerate(formulas)}
    inputs = tuple(np.array([index[gene] for gene in f.regulators], np.int64) for f in parsed)
    return LogicalNetwork(tuple(formulas), inputs, tuple(f.table() for f in parsed), tuple(notes))


def _is_header(line: str) -> bool:
    return _HEADER.fullmatch(line) is not None


def read_bnet(source: Any) -> LogicalNetwork:
    """A `.bnet` file; see `parse_rules`."""
    if isinstance(source, LogicalNetwork):
        return source
    return parse_rules(read_text(source), source_name(source))


def write_bnet(network: LogicalNetwork) -> str:
    """Each rule as a list of the combinations of inputs that switch the gene on."""
    lines = ["targets, factors"]
    for name, inputs, table in zip(network.names, network.inputs, network.tables, strict=True):
        terms = (
            " & ".join("!" * (not on) + network.names[i] for i, on in zip(inputs, row, strict=True))
            for row in bits(np.flatnonzero(table), inputs.size)
        )
        formula = "1" if table.all() else " | ".join(f"({term})" for term in terms) or "0"
        lines.append(f"{name}, {formula}")
    return "\n".join(lines) + "\n"
