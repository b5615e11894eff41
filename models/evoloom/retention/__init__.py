"""Why duplicate genes are kept or lost: hazards, their fits, and the mechanisms behind them."""

from evoloom.retention.age_fit import (
    Ages,
    HazardFit,
    compare_hazards,
    fit_hazard,
    gather_ages,
    supported,
)
from evoloom.retention.bursts import burst_in_window
from evoloom.retention.hazards import (
    Hazard,
    Transition,
    Weibull,
    dosage_loss,
    exponential_loss,
    simulate_ages,
)
from evoloom.retention.mechanisms import MECHANISMS, typical_hazard
from evoloom.retention.pair_chain import PairChain, subfunctionalization_chain
from evoloom.retention.retention_model import Retention

__all__ = [
    "MECHANISMS",
    "Ages",
    "Hazard",
    "HazardFit",
    "PairChain",
    "Retention",
    "Transition",
    "Weibull",
    "burst_in_window",
    "compare_hazards",
    "dosage_loss",
    "exponential_loss",
    "fit_hazard",
    "gather_ages",
    "simulate_ages",
    "subfunctionalization_chain",
    "supported",
    "typical_hazard",
]
