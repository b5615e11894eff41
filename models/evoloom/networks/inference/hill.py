"""Noisy time series from Hill kinetics, in the manner of the DREAM4 challenge."""

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.networks.inference.series import TimeSeries, between_genes

DURATION = 1000.0
STEP = 4.0


def random_wiring(genes: int, rng: np.random.Generator, edges_per_gene: float = 1.5) -> Floats:
    """Signs, as [target, regulator]. No gene is isolated, and a few regulate many."""
    reach = rng.gamma(np.exp(rng.uniform(-1, 1.5)), size=genes) + 0.02
    odds = np.log(reach) + rng.gumbel(size=(genes, genes))
    odds[~between_genes(genes)] = -np.inf
    wired = np.zeros((genes, genes), bool)
    order = np.argsort(-reach * rng.random(genes))
    for rank, gene in enumerate(order[1:], 1):
        wired[gene, order[odds[gene, order[:rank]].argmax()]] = True
    extra = min(round(edges_per_gene * genes), genes * (genes - 1) // 2) - wired.sum()
    wired.flat[np.argsort(np.where(wired, np.inf, -odds), axis=None)[: max(extra, 0)]] = True
    return wired * rng.choice([1.0, -1.0], wired.shape, p=[0.55, 0.45])


def simulate_hill(
    wiring: Floats,
    series: int,
    points: int,
    noise: float,
    rng: np.random.Generator,
    *,
    proteins: bool = True,
) -> TimeSeries:
    """Transcripts of a network that starts at rest, is perturbed, and is released halfway.

    Each gene has two regulatory modules, each needing all of its inputs. With `proteins`,
    regulation passes through a product that is not measured. Each series shifts the basal
    transcription of about a third of the genes. `noise` is the relative error of a measurement;
    molecular noise in the dynamics is half of it.
    """
    genes = len(wiring)
    target, regulator = np.nonzero(wiring)
    sign, module = wiring[target, regulator], 2 * target + rng.integers(2, size=target.size)
    direction = np.zeros(2 * genes)
    direction[module] = sign
    members = (module[:, None] == np.arange(2 * genes)).astype(float)
    up, down = ((direction.reshape(-1, 2) == way).sum(1) for way in (1, -1))
    basal = np.select([up == 0, down == 0], [0.9, 0.1], 0.5) + rng.uniform(-0.1, 0.1, genes)
    basal[up + down == 0] = rng.uniform(0.3, 1, genes)[up + down == 0]
    room = np.where(direction > 0, 1 - basal.repeat(2), basal.repeat(2))
    effect = direction * room * rng.uniform(0.5, 1, 2 * genes)
    threshold = rng.uniform(0.05, 1, target.size)
    steepness = sign * direction[module] * (1 + np.abs(rng.normal(0, 2.5, target.size)))
    decay = np.log(2) / np.clip(rng.normal(27, 8, (2, 1, genes)), 6, 50)

    def advance(state: Floats, shift: Floats | float, duration: float) -> Floats:
        steps = int(np.ceil(duration / STEP))
        for kick in rng.normal(size=(steps, *state.shape)):
            level = np.maximum(state[int(proteins)][:, regulator], 1e-6)
            active = np.exp(-np.log1p((threshold / level) ** steepness) @ members)
            drive = basal + shift + (active * effect).reshape(series, genes, 2).sum(2)
            made = np.stack([np.clip(drive, 0.005, 1), state[0]])
            rate = decay * duration / steps
            jolt = noise / 2 * np.sqrt(rate * (made + state)) * kick
            state = np.abs(state + rate * (made - state) + jolt)
        return state

    shape = series, genes
    shift = (rng.random(shape) < 1 / 3) * rng.uniform(0.4, 1, shape) * rng.choice([-1, 1], shape)
    states = [advance(np.full((2, *shape), 0.5), 0.0, 400)]
    for point in range(points - 1):
        perturbed = point < (points - 1) / 2
        states.append(advance(states[-1], shift * perturbed, DURATION / (points - 1)))
    exact = np.array(states)[:, 0].swapaxes(0, 1)
    error = noise * (exact * rng.normal(size=exact.shape) + 0.2 * rng.normal(size=exact.shape))
    return TimeSeries.of(
        [np.linspace(0, DURATION, points)] * series, list(np.maximum(exact + error, 0))
    )
