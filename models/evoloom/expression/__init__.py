"""The evolution of gene expression, among species and between duplicates."""

from evoloom.expression.distances import ExpressionDistances
from evoloom.expression.models.ou_process import OuProcess
from evoloom.expression.optima import Optima, fit_dated
from evoloom.expression.simulate import Transcriptome, simulate_expression

__all__ = [
    "ExpressionDistances",
    "Optima",
    "OuProcess",
    "Transcriptome",
    "fit_dated",
    "simulate_expression",
]
