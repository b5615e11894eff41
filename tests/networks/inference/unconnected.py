"""Time series of genes that do not regulate each other, written apart from the package's."""

import numpy as np

from evoloom.networks.inference.series import TimeSeries


def pulses(rng, series=3, points=20, genes=8, alike=True, factor=0.0, times=None):
    """Each gene makes a smooth pulse of its own, in every series `alike` or anew in each."""
    times = np.linspace(0, 1, points) if times is None else times
    shape = (1 if alike else series, 1, genes)
    peak, width = rng.uniform(0.15, 0.85, shape), rng.uniform(0.08, 0.3, shape)
    exact = 0.2 + np.exp(-(((times[:, None] - peak) / width) ** 2) / 2)
    noise = rng.normal(0, 0.1, (series, times.size, genes))
    noise += rng.normal(0, factor, (series, times.size, 1))
    return TimeSeries.of([times] * series, list(exact * np.exp(noise)))


def scaled_noise(rng, series=3, points=20, genes=8):
    """White noise, times a factor for each sample, as uneven loading gives."""
    logs = rng.normal(0, 0.2, (series, points, genes)) + rng.normal(0, 0.3, (series, points, 1))
    return TimeSeries.of([np.arange(points) * 1.0] * series, list(np.exp(logs)))


def shuffled(data, rng):
    """Real series, with the experiments put in another order for each gene."""
    blocks = np.array([values for _, values in data])
    mixed = [rng.permutation(gene) for gene in blocks.transpose(2, 0, 1)]
    return data.with_values(np.stack(mixed, -1).reshape(data.values.shape))
