"""The arithmetic in which a lesson states its answers. It is interpreted here, never executed."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from evoloom import InputError

MAX_LENGTH = 300
_AROUND_LABEL = ' "“”*'
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Pow: math.pow,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "log": math.log,
    "exp": math.exp,
    "sqrt": math.sqrt,
}
_WORDS = {"true": True, "yes": True, "right": True, "false": False, "no": False, "wrong": False}
_SYNTAX = (
    ast.Name,
    ast.Attribute,
    ast.Constant,
    ast.Load,
    ast.BinOp,
    ast.UnaryOp,
    ast.Compare,
    ast.BoolOp,
    ast.And,
    ast.Or,
    ast.Call,
    *_OPERATORS,
)


def label_key(label: str) -> str:
    """The name under which a formula finds the key number that has this label."""
    return f"“{label.strip(_AROUND_LABEL).casefold()}”"


@dataclass(frozen=True)
class Formula:
    text: str
    place: str  # the file and line, for messages
    may_be_label: bool = False  # which only a result can tell

    def __post_init__(self) -> None:
        if not self.may_be_label:
            self._tree()

    @property
    def words(self) -> set[str]:
        """Its names, apart from those of parameters."""
        return set(re.findall(r"[^\W\d]\w*", re.sub(r"\bparameter\.\w+", "", self.text)))

    @property
    def needs_run(self) -> bool:
        """Whether it names anything but parameters, or is more than a bare true or false."""
        return self.text.lower() not in _WORDS and bool(self.words)

    def _tree(self) -> ast.expr:
        try:
            tree = ast.parse(self.text[: MAX_LENGTH + 1].replace("^", "**"), mode="eval").body
        except (SyntaxError, ValueError, MemoryError):
            tree = None
        if (
            tree is None
            or len(self.text) > MAX_LENGTH
            or not all(isinstance(node, _SYNTAX) for node in ast.walk(tree))
            or any(
                isinstance(n, ast.Call) and ast.unparse(n.func) not in _FUNCTIONS
                for n in ast.walk(tree)
            )
        ):
            raise InputError(
                f"{self.place}: {self.text[:60]!r} is not a formula. Use names, numbers, "
                f"+ - * / ^, comparisons, and, or, not, and {', '.join(_FUNCTIONS)}."
                + (" Or give a key number's exact label." if self.may_be_label else "")
            )
        return tree

    def value(self, names: Mapping[str, Any]) -> Any:
        if self.may_be_label and self.text not in names and label_key(self.text) in names:
            return names[label_key(self.text)]
        try:
            return self._evaluate(self._tree(), names)
        except InputError:
            raise
        except (ArithmeticError, TypeError, ValueError) as error:
            raise InputError(f"{self.place}: {self.text!r} has no value here ({error}).") from error

    def _evaluate(self, node: Any, names: Mapping[str, Any]) -> Any:
        def of(part: Any) -> Any:
            return self._evaluate(part, names)

        match node:
            case ast.Constant():
                return node.value if isinstance(node.value, str | None) else float(node.value)  # type: ignore[arg-type]
            case ast.BinOp():
                return _OPERATORS[type(node.op)](
                    *(float(of(side)) for side in (node.left, node.right))
                )
            case ast.UnaryOp():
                return _OPERATORS[type(node.op)](of(node.operand))
            case ast.BoolOp():
                return (all if isinstance(node.op, ast.And) else any)(map(of, node.values))
            case ast.Compare():
                terms = [*map(of, (node.left, *node.comparators))]
                return all(_OPERATORS[type(op)](*terms[i : i + 2]) for i, op in enumerate(node.ops))
            case ast.Call():
                return _FUNCTIONS[ast.unparse(node.func)](*map(of, node.args))
        name = ast.unparse(node)
        if name not in names and name.lower() in _WORDS:
            return _WORDS[name.lower()]
        if name not in names:
            near = get_close_matches(name, names, 4) or [*filter(str.isidentifier, names)]
            raise InputError(
                f"{self.place}: there is no value {name!r}. Try {', '.join(near)}; or, if it needs "
                "the Run button, add `long: yes`."
            )
        return names[name]
