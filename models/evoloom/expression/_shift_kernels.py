"""The three models of `ShiftDesign` on a grid of pulls and noises, with a gene in each lane."""

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.compiler import kernel
from evoloom.numerics.lanes import WIDTH, load, spread_double, store, where_positive

# The terms of a cell of the grid. Residuals are scaled by its size, |V|^(1/n), so that the least
# has the greatest likelihood. The last three turn its linear forms back into optima.
_WITHIN, _SIZE, _LEVEL, _OVERLAP, _LENGTH = range(5)


@kernel
def _set_up(frame: Floats, noise: float, samples: int, forms: Floats, terms: Floats) -> None:
    """Fill `forms`, (species, 3), with the weights of squares and two orthonormal linear forms."""
    scales, ones, shift = frame[0], frame[1], frame[2]
    spare = samples - scales.size
    log_size, level, overlap, length = spare * np.log(noise) if spare else 0.0, 0.0, 0.0, 0.0
    for s in range(scales.size):
        forms[s, 0] = 1 / (scales[s] + noise)
        log_size -= np.log(forms[s, 0])
        level += forms[s, 0] * ones[s] ** 2
        overlap += forms[s, 0] * ones[s] * shift[s]
    overlap /= level
    for s in range(scales.size):
        length += forms[s, 0] * (shift[s] - overlap * ones[s]) ** 2
    level, length = np.sqrt(level), np.sqrt(length)
    for s in range(scales.size):
        forms[s, 1] = forms[s, 0] * ones[s] / level
        forms[s, 2] = forms[s, 0] * (shift[s] - overlap * ones[s]) / length
    terms[_WITHIN], terms[_SIZE] = 1 / noise if spare else 0.0, np.exp(log_size / samples)
    terms[_LEVEL], terms[_OVERLAP], terms[_LENGTH] = level, overlap, length


@kernel(inline="always")
def _rotate(rotation: Floats, means: Floats, rotated: Floats) -> None:
    """Two rows at a time, so that neither sum waits for its last term."""
    species = len(rotation)
    for row in range(0, species, 2):
        other, first, second = min(row + 1, species - 1), spread_double(0.0), spread_double(0.0)
        for s in range(species):
            mean = load(means, s * WIDTH)
            first = first + spread_double(rotation[row, s]) * mean
            second = second + spread_double(rotation[other, s]) * mean
        store(rotated, row * WIDTH, first)
        store(rotated, other * WIDTH, second)


@kernel(inline="always")
def _keep_least(best: Floats, model: int, found: tuple[Floats, Floats, Floats, Floats]) -> None:
    at = 4 * model * WIDTH
    gain = load(best, at) - found[0]
    for part in found:
        store(best, at, where_positive(gain, part, load(best, at)))
        at += WIDTH


@kernel
def search_grid(
    means: Floats,
    within: Floats,
    pulls: Floats,
    rotations: Floats,
    frames: Floats,
    noises: Floats,
    samples: int,
) -> Floats:
    """(6, genes, 3), as in `ShiftFits`. Its first model is held at the first of the `pulls`.

    See `Frames` for the `rotations` and `frames`. `noises` is (pulls, levels) of γ.
    """
    (genes, species), levels = means.shape, noises.shape[1]
    forms, terms = np.empty((noises.size, species, 3)), np.empty((noises.size, 5))
    for cell in range(noises.size):
        pull = cell // levels
        _set_up(frames[pull], noises[pull, cell % levels], samples, forms[cell], terms[cell])
    data, rotated = np.zeros((species + 1, WIDTH)), np.empty((species, WIDTH))
    # For each model, the least scaled residual, its cell, and the two linear forms there.
    found, best, zero = np.empty((6, genes, 3)), np.empty((3, 4, WIDTH)), spread_double(0.0)
    for start in range(0, genes, WIDTH):
        count = min(WIDTH, genes - start)
        for gene in range(count):
            for s in range(species):
                data[s, gene] = means[start + gene, s]
            data[species, gene] = within[start + gene]
        best[:] = 0.0
        best[:, 0] = 1e300
        for pull in range(pulls.size):
            _rotate(rotations[pull], data, rotated)
            for cell in range(pull * levels, (pull + 1) * levels):
                squares = load(data, species * WIDTH) * spread_double(terms[cell, _WITHIN])
                level = shift = zero
                for s in range(species):
                    value = load(rotated, s * WIDTH)
                    squares = squares + spread_double(forms[cell, s, 0]) * (value * value)
                    level = level + spread_double(forms[cell, s, 1]) * value
                    shift = shift + spread_double(forms[cell, s, 2]) * value
                size, here = spread_double(terms[cell, _SIZE]), spread_double(float(cell))
                residual = squares - level * level
                if pull == 0:
                    _keep_least(best, 0, (residual * size, here, level, zero))
                _keep_least(best, 1, (residual * size, here, level, zero))
                _keep_least(best, 2, ((residual - shift * shift) * size, here, level, shift))
        for gene in range(count):
            for model in range(3):
                cell, fit = int(best[model, 1, gene]), found[:, start + gene, model]
                left = best[model, 0, gene] / terms[cell, _SIZE]
                height, rise = best[model, 2, gene], best[model, 3, gene]
                diffusion = max(left, 1e-12 * (left + height**2 + rise**2) + 1e-200) / samples
                moved = rise / terms[cell, _LENGTH]
                fit[0] = -samples / 2 * (np.log(2 * np.pi * diffusion * terms[cell, _SIZE]) + 1)
                fit[1], fit[2] = pulls[cell // levels], noises[cell // levels, cell % levels]
                fit[3], fit[5] = diffusion, moved
                fit[4] = height / terms[cell, _LEVEL] - moved * terms[cell, _OVERLAP]
    return found
