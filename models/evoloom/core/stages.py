"""A model's work as named stages, each of which sees only the inputs that it declares."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from evoloom.core.progress import Progress
from evoloom.core.reading import accounting
from evoloom.core.result import Output

# Costs are seconds of computing; these are the upper ends of the three classes.
LIVE = 0.015
QUICK = 1.5
LONG = float("inf")


class UndeclaredInput(RuntimeError):
    """A stage read a parameter that its cached results would not depend on."""


_member = cache(inspect.getattr_static)


class Inputs:
    """Stands in for `self`: the given parameter values, with the model's methods."""

    def __init__(self, model: Any, values: Mapping[str, Any]) -> None:
        self.__dict__.update(values, _model=model)

    def __getattr__(self, name: str) -> Any:
        if name in self._model.fields():
            raise UndeclaredInput(f"A stage of {self._model.__name__} must declare {name!r}.")
        member = _member(self._model, name)
        return member.__get__(self, self._model) if hasattr(member, "__get__") else member


@cache
def _arguments(function: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)[1:]


def _call(function: Callable[..., Any], inputs: Inputs, available: Mapping[str, Any]) -> Any:
    return function(inputs, **{name: available[name] for name in _arguments(function)})


@dataclass(frozen=True)
class Stage:
    function: Callable[..., Output[Any]]
    parameters: tuple[str, ...]
    cost: float | Callable[..., float]
    when: Callable[..., bool] | None
    label: str

    @property
    def needs(self) -> tuple[str, ...]:
        """The data parameters and earlier stages whose values it receives."""
        return tuple(name for name in _arguments(self.function) if name != "progress")

    def inputs(self, model: Any, values: Mapping[str, Any]) -> Inputs:
        names = (*self.parameters, *self.needs)
        return Inputs(model, {name: values[name] for name in names if name in values})

    def applies(self, inputs: Inputs, earlier: Mapping[str, Any]) -> bool:
        return self.when is None or bool(_call(self.when, inputs, earlier))

    def seconds(self, inputs: Inputs, earlier: Mapping[str, Any]) -> float:
        return _call(self.cost, inputs, earlier) if callable(self.cost) else self.cost

    def run(self, inputs: Inputs, earlier: Mapping[str, Any], progress: Progress) -> Output[Any]:
        with accounting() as account:  # a stage may finish the reading that a reader began
            output = _call(self.function, inputs, {**earlier, "progress": progress})
        if account.left_out:
            return replace(output, notes=[*account.left_out, *output.notes])
        return output


def stage(
    *parameters: str,
    cost: float | Callable[..., float],
    when: Callable[..., bool] | None = None,
    label: str = "",
) -> Callable[[Callable[..., Output[Any]]], Stage]:
    """Make a method a stage that reads `parameters` from `self`.

    The method's other arguments name what it receives: a data parameter (already read), an
    earlier stage (its `Output.value`) or `progress`. `cost` is LIVE, QUICK, LONG or a function
    that estimates seconds. That function and `when` take the model and any of those arguments.
    """

    def declare(function: Callable[..., Output[Any]]) -> Stage:
        for helper in filter(callable, (cost, when)):
            if unknown := set(_arguments(helper)) - set(_arguments(function)):
                raise TypeError(f"Stage {function.__name__} does not receive {unknown}.")
        return Stage(function, parameters, cost, when, label or function.__name__.replace("_", " "))

    return declare
