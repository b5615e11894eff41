"""A model's work as named stages, each of which sees only its own inputs."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import count
from types import EllipsisType
from typing import Any, overload

import numpy as np

from evoloom.core.dependencies import members_read
from evoloom.core.progress import Progress
from evoloom.core.reading import accounting
from evoloom.core.result import Output

# Costs are seconds of computing; these are the upper ends of the three classes.
LIVE = 0.015
QUICK = 1.5
LONG = float("inf")

Method = Callable[..., Output[Any]]
Stream = tuple[int | EllipsisType, ...]
Generators = Callable[..., np.random.Generator]
"""The stage argument `rngs`: `rngs(replicate)` gives that replicate a generator of its own."""

_RANDOM = ("rng", "rngs")


class UndeclaredInput(RuntimeError):
    """A stage read a parameter that its cached results would not depend on."""


_member = cache(inspect.getattr_static)


class Inputs:
    """Stands in for `self`: the given parameter values, with the model's methods."""

    def __init__(self, model: Any, values: Mapping[str, Any]) -> None:
        self.__dict__.update(values, _model=model)

    def __reduce__(self) -> tuple[Any, ...]:
        """So that a model's methods can be tasks for other processes."""
        return Inputs, (self._model, {k: v for k, v in vars(self).items() if k != "_model"})

    def __getattr__(self, name: str) -> Any:
        if name in self._model.fields():
            raise UndeclaredInput(
                f"A stage of {self._model.__name__} reads {name!r} other than as self.{name}, "
                f"so it must declare it: @stage({name!r}, …)."
            )
        member = _member(self._model, name)
        return member.__get__(self, self._model) if hasattr(member, "__get__") else member


@cache
def _arguments(function: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)[1:]


def _generator(seed: int, stream: Stream, *replicate: int) -> np.random.Generator:
    places = stream if ... in stream else (*stream, ...)
    key = [k for place in places for k in (replicate if place is ... else [place])]
    return np.random.default_rng([seed, *key])


@dataclass(frozen=True)
class Stage:
    """A stage as declared, or as `bind_stages` completes it for one model."""

    function: Method
    parameters: tuple[str, ...]
    cost: float | Callable[..., float]
    when: Callable[..., bool] | None
    label: str
    with_data: bool | None  # None runs it either way
    simulates: str
    stream: Stream | None
    sources: Mapping[str, str] = field(default_factory=dict)  # argument → who supplies it

    @property
    def needs(self) -> tuple[str, ...]:
        """The data parameters and earlier stages whose values it receives."""
        return tuple(self.sources.values())

    @property
    def is_random(self) -> bool:
        return any(name in _RANDOM for name in _arguments(self.function))

    def inputs(self, model: Any, values: Mapping[str, Any]) -> Inputs:
        names = (*self.parameters, *self.needs)
        return Inputs(model, {name: values[name] for name in names if name in values})

    def applies(self, inputs: Inputs, earlier: Mapping[str, Any]) -> bool:
        if self.with_data is not None and self.with_data != inputs.has_data:
            return False
        return self.when is None or bool(self._call(self.when, inputs, earlier))

    def skipped(self, earlier: Mapping[str, Any]) -> Output[Any]:
        """Its output when it does not apply: a simulator hands on what it would have replaced."""
        return Output(earlier[self.sources[self.simulates]] if self.simulates else None)

    def seconds(self, inputs: Inputs, earlier: Mapping[str, Any]) -> float:
        return self._call(self.cost, inputs, earlier) if callable(self.cost) else self.cost

    def run(self, inputs: Inputs, earlier: Mapping[str, Any], progress: Progress) -> Output[Any]:
        supplied: dict[str, Any] = {"progress": progress}
        if self.stream is not None:
            supplied["rngs"] = partial(_generator, inputs.seed, self.stream)
            supplied["rng"] = supplied["rngs"]()
        with accounting() as account:  # a stage may finish the reading that a reader began
            output = self._call(self.function, inputs, earlier, **supplied)
        if not isinstance(output, Output):
            name, kind = self.function.__qualname__, type(output).__name__
            raise TypeError(f"The stage {name} must return an Output, not {kind}.")
        return output.of_stage(self.function.__name__, account.left_out)

    def _call(
        self, function: Callable[..., Any], inputs: Inputs, earlier: Mapping[str, Any], **more: Any
    ) -> Any:
        more |= {name: earlier[source] for name, source in self.sources.items()}
        return function(inputs, **{name: more[name] for name in _arguments(function)})


@overload
def stage(function: Method, /) -> Stage: ...
@overload
def stage(
    *parameters: str,
    cost: float | Callable[..., float] = ...,
    when: Callable[..., bool] | None = ...,
    label: str = ...,
    simulation: bool = ...,
    with_data: bool = ...,
    simulates: str = ...,
    stream: int | Stream | None = ...,
) -> Callable[[Method], Stage]: ...
def stage(
    *parameters: Any,
    cost: float | Callable[..., float] = QUICK,
    when: Callable[..., bool] | None = None,
    label: str = "",
    simulation: bool = False,
    with_data: bool = False,
    simulates: str = "",
    stream: int | Stream | None = None,
) -> Any:
    """Make a method of a `Model` one of its stages.

    The method returns an `Output`. Its arguments name what it receives: a data parameter (already
    read), an earlier stage (its `Output.value`), `progress`, `rng` (a random generator of its own,
    from the model's `seed`) or `rngs` (a function that gives one for each replicate).

    Parameters
    ----------
    *parameters : str
        Any parameters that it reads indirectly, as by `getattr`. The frame finds those that it,
        or a method that it calls, reads as `self.name`.
    cost : float or callable
        LIVE, QUICK, LONG, or a function that estimates seconds from the model and any of the
        stage's arguments.
    when : callable, optional
        Called like `cost`. If it is false the stage is skipped, and later stages receive None.
    label : str, optional
        What a page calls the stage while it runs.
    simulation, with_data : bool
        Run it only without data, or only with.
    simulates : str, optional
        A data parameter or an earlier stage. Without data this stage runs in its place, and later
        stages that name it receive this one's value.
    stream : int or tuple, optional
        Fixes the random stream, which otherwise is the first that no earlier stage has. `...` in a
        tuple marks the place of the replicate's number.

    Examples
    --------
    >>> from evoloom import LIVE, Model, Output, Value, parameters as p
    >>> class Coin(Model):
    ...     tosses = p.integer(10, "Tosses", bounds=(1, 100))
    ...     seed = p.seed()
    ...
    ...     @stage(cost=LIVE)
    ...     def toss(self, rng):
    ...         return Output(summary={"heads": Value(rng.binomial(self.tosses, 0.5))})
    >>> Coin.stages()["toss"].parameters
    ('tosses', 'seed')
    """
    if parameters and callable(parameters[0]):
        return stage()(parameters[0])

    def declare(function: Method) -> Stage:
        for helper in filter(callable, (cost, when)):
            if unknown := set(_arguments(helper)) - set(_arguments(function)):
                raise TypeError(f"Stage {function.__name__} does not receive {unknown}.")
        return Stage(
            function,
            parameters,
            cost,
            when,
            label or function.__name__.replace("_", " "),
            False if simulation or simulates else with_data or None,
            simulates,
            (stream,) if isinstance(stream, int) else stream,
        )

    return declare


def bind_stages(model: type, parameters: Sequence[str], data: Sequence[str]) -> dict[str, Stage]:
    """A model's stages in the order of their declaration, each with its inputs and stream."""
    members = {name: m for base in reversed(model.__mro__) for name, m in vars(base).items()}
    declared = {name: member for name, member in members.items() if isinstance(member, Stage)}
    taken = {one.stream for one in declared.values()}
    streams = ((number,) for number in count() if (number,) not in taken)
    simulated = {one.simulates for one in declared.values()}
    suppliers, bound = {name: name for name in data}, {}
    for name, one in declared.items():
        if name in simulated:
            one = replace(one, with_data=True)
        if one.is_random and one.stream is None:
            one = replace(one, stream=next(streams))
        read = _parameters_read(model, one, parameters, data)
        wanted = [n for n in _arguments(one.function) if n not in ("progress", *_RANDOM)]
        wanted += filter(None, [one.simulates])
        if unknown := (read - set(parameters)) | (set(wanted) - set(suppliers)):
            raise TypeError(f"Stage {model.__name__}.{name} names unknown inputs: {unknown}")
        bound[name] = replace(
            one,
            parameters=tuple(n for n in parameters if n in read),
            sources={n: suppliers[n] for n in wanted},
        )
        suppliers |= {name: name, one.simulates or name: name}
    return bound


def _parameters_read(
    model: type, one: Stage, parameters: Collection[str], data: Sequence[str]
) -> set[str]:
    functions: list[Any] = [one.function, *filter(callable, (one.cost, one.when))]
    if one.with_data is not None:
        functions.append(lambda model: model.has_data)
    members = set(members_read(model, functions))
    read = {*one.parameters, *members.intersection(parameters)}
    if "has_data" in members:
        read.update(data[:1])
    return read if one.stream is None else read | {"seed"}
