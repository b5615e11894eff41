"""The ways in which a regulator may act on its target during one time step."""

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.networks.inference.series import TimeSeries, standardised

# Each delay weighs a regulator's level at the end of a step, at its start, and one step earlier.
DELAYS = ((0.5, 0.5, 0.0), (0.2, 0.5, 0.3))
SHAPES = 4


def regulator_actions(data: TimeSeries) -> Floats:
    """(steps, regulators, delays × shapes): straight, saturating, sigmoid, convex; scaled."""
    later, level = data.later, data.values - data.values.min(0)
    level /= np.where(level.any(0), level.max(0), 1)
    lags = level[[later, later - 1, data.earlier]]
    seen = np.einsum("dl,lrg->rgd", DELAYS, lags)
    shapes = np.stack([seen, seen / (0.25 + seen), seen**3 / (0.06 + seen**3), seen**2.5], -1)
    return standardised(shapes.reshape(later.size, -1)).reshape(later.size, len(data.genes), -1)
