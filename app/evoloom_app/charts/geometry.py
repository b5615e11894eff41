"""Where a scene's axes end, and which mark lies under a click."""

import math
from typing import Any

import numpy as np

from evoloom.core.arrays import Floats
from evoloom_app.charts.scene import KINDS, Axis, Marks, Scene

Span = tuple[float, float]
CLICK_RADIUS = 16  # pixels


def spans(scene: Scene) -> tuple[Span, Span]:
    """The ends of both axes. They are round numbers, so they hold still while a slider moves."""
    return _span(scene, scene.x, 0), _span(scene, scene.y, 1)


def _linear(axis: Axis, values: Any) -> Floats:
    with np.errstate(all="ignore"):
        return np.log10(values) if axis.log else np.asarray(values, float)


def _extent(scene: Scene, axis: Axis, side: int, kinds: set[str]) -> Span:
    parts = [
        np.ravel(marks.columns[name])
        for marks in scene.marks
        if marks.kind in kinds
        for name in KINDS[marks.kind][side]
    ]
    if "points" in kinds:
        guides = (guide.columns["xy"[side]] for guide in scene.guides)
        parts.append(np.array([at for at in guides if at is not None], float))
    values = _linear(axis, np.concatenate([np.empty(0), *parts]))
    values = values[np.isfinite(values)]
    return (float(values.min()), float(values.max())) if values.size else (math.inf, -math.inf)


def _span(scene: Scene, axis: Axis, side: int) -> Span:
    fixed = [None if end is None or (axis.log and end <= 0) else end for end in axis.limits]
    if axis.names:
        low, high = -0.5, len(axis.names) - 0.5
    else:
        low, high = _round_span(scene, axis, side, fixed)
    if axis.log:
        low, high = 10**low, 10**high
    return (high, low) if axis.flipped else (low, high)


def _round_span(scene: Scene, axis: Axis, side: int, fixed: list[float | None]) -> Span:
    start, stop = (None if end is None else float(_linear(axis, end)) for end in fixed)
    flush = _extent(scene, axis, side, {"areas", "boxes", "lines", "segments"})
    loose = _extent(scene, axis, side, {"points", "text"})
    low = min(flush[0], loose[0]) if start is None else start
    high = max(flush[1], loose[1]) if stop is None else stop
    if not high - low > 1e-12 * max(abs(low), abs(high)):
        middle = next((end for end in (start, stop, low) if end is not None and end < math.inf), 0)
        room = abs(middle) / 10 or 1.0
        return middle - room * (start is None), middle + room * (stop is None or start == stop)
    if axis.log and start is None:
        low = max(low, high - 12)
    if axis.tight:
        return low, high
    size = high - low
    unit = 10 ** math.floor(math.log10(size / 10))
    step = unit * next(k for k in (1, 2, 5, 10) if k * unit >= size / 16)
    if start is None:
        from_zero = not axis.log and 0 <= low < 0.2 * size
        low = 0 if from_zero else step * math.floor(low / step + 1e-9)
    if stop is None:
        high = step * math.ceil(high / step - 1e-9)
    # Markers need room at the edges, and so does a curve that runs along the top.
    margin = 0.03 * (high - low)
    below = loose[0] < low + margin and not axis.hidden
    above = (side == 1 or loose[1] > high - margin) and not axis.hidden
    return low - margin * below, high + margin * above


def guide_marks(scene: Scene, x: Span, y: Span) -> list[Marks]:
    """The scene's guides as segments that reach the ends of the axes."""
    marks = []
    for guide in scene.guides:
        style = dict(guide.columns)
        at_x, at_y = style.pop("x"), style.pop("y")
        if at_x is None and at_y is None:
            across = up = (max(min(x), min(y)), min(max(x), max(y)))
        else:
            across, up = (
                (x if at_x is None else (at_x, at_x)),
                (y if at_y is None else (at_y, at_y)),
            )
        ends = {"x0": across[0], "x1": across[1], "y0": up[0], "y1": up[1]}
        marks.append(guide._replace(columns=ends | style))
    return marks


def key_at(scene: Scene, x: float, y: float, scale: tuple[float, float]) -> Any:
    """The key of the mark nearest a click, or None. `scale` is pixels per linear unit."""
    best, found = float(CLICK_RADIUS), None
    for marks in scene.marks:
        if marks.keys is None:
            continue
        xs, ys = (
            [(_linear(axis, marks.columns[name]) - _linear(axis, at)) * per for name in names]
            for axis, at, per, names in zip(
                (scene.x, scene.y), (x, y), scale, KINDS[marks.kind], strict=True
            )
        )
        if marks.kind == "segments":
            run, rise = xs[1] - xs[0], ys[1] - ys[0]
            along = np.clip(-(xs[0] * run + ys[0] * rise) / (run**2 + rise**2 + 1e-12), 0, 1)
            gaps = np.hypot(xs[0] + along * run, ys[0] + along * rise)
        else:
            nearest = [
                np.clip(0, np.minimum(e[0], e[-1]), np.maximum(e[0], e[-1])) for e in (xs, ys)
            ]
            gaps = np.hypot(*nearest)
        gaps = np.nan_to_num(gaps, nan=np.inf)
        if gaps.min() <= best:
            best, found = gaps.min(), marks.keys[int(gaps.argmin())]
    return found.item() if isinstance(found, np.generic) else found
