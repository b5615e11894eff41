import numpy as np


def agrees(runs, expected, error=0.0):
    """Whether the mean of `runs` is within three standard errors of a value with its own error."""
    mean, own = np.mean(runs), np.std(runs, ddof=1) / np.sqrt(len(runs))
    print(f"{mean:.3f} ± {own:.3f} against {expected:.3f} ± {error:.3f}")
    return abs(mean - expected) <= 3 * np.hypot(own, error)
