"""The normal quantile behind every 95% interval that is made from a standard error."""

from statistics import NormalDist

Z95 = NormalDist().inv_cdf(0.975)
