"""Numbers and tables as people read them."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from evoloom import Result, Value
from evoloom.core.descriptions import Descriptions
from evoloom.core.result import Columns

SUMMARY = "all numbers"
_SUPERSCRIPT = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_CAPITALS = "AIC AUROC BIC CDROM CLOUD dN dS ID Ka Ks mRNAs NG86 NJ OU pN pS RF SD SE TPM WGD WGDs"
_NUMBERED = "chromosome end gene place start"
_COUNTS = ("dn", "ds", "pn", "ps")
_SPELLINGS = {
    **{word.lower(): word for word in _CAPITALS.split()},
    **{"alpha": "α", "beta": "β", "gamma": "γ", "delta": "Δ", "kappa": "κ", "mu": "μ", "pi": "π"},
    **{"sigma": "σ", "tau": "τ", "omega": "ω", "chi2": "χ²", "log2": "log₂", "log10": "log₁₀"},
    **{f"{word}{n}": f"{word} {n}" for word in _NUMBERED.split() for n in (1, 2, 3)},
}


def power_text(value: float, digits: int) -> str:
    mantissa, power = f"{value:.{digits - 1}e}".split("e")
    return f"{float(mantissa):g}×10{str(int(power)).translate(_SUPERSCRIPT)}".replace("-", "−")


def number_text(value: Any, digits: int = 3) -> str:
    """A few significant digits, but never fewer than one decimal: likelihoods need it."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if not isinstance(value, int | float):
        return str(value)
    size = abs(value)
    if size == math.inf:
        text = "∞" if value > 0 else "-∞"
    elif size >= 1e12 or 0 < size < 1e-4 or (size >= 1e7 and isinstance(value, float)):
        text = power_text(value, digits)
    elif value == int(value):
        text = f"{int(value):,}"
    else:
        text = f"{value:,.{max(digits - 2, digits - 1 - math.floor(math.log10(size)))}f}"
        text = text if len(f"{value:.10g}") > len(text) else f"{value:,.10g}"
    return text.replace("-", "−")


def heading(name: str, beside: Collection[str] = ()) -> str:
    """A column's name in words. Beside the other three, `ds` is a count and not the rate dS."""
    if name in _COUNTS and set(_COUNTS) <= set(beside):
        return name.capitalize()
    words = [_SPELLINGS.get(word, word) for word in name.replace("chi_squared", "chi2").split("_")]
    # One or two letters are a symbol, whose case matters, unless they are a common word.
    is_word = len(words[0]) > 2 or words[0] in ("at", "by", "in", "is", "no", "on")
    if is_word and words[0][0].isascii() and words[0].split(" ")[0].islower():
        words[0] = words[0][0].upper() + words[0][1:]
    return " ".join(words)


def uncertainty(detail: Value) -> str:
    if detail.interval is not None:
        return f"{detail.interval_label or '95%'}: " + " to ".join(
            map(number_text, detail.interval)
        )
    return "" if detail.se is None else f"± {number_text(detail.se, 2)} SE"


def value_text(detail: Value) -> str:
    """The number, with the words that say what kind of number it is."""
    forms = {
        "at least": "at least {}",
        "at most": "at most {}",
        "at lower bound": "{} (lower bound)",
        "at upper bound": "{} (upper bound)",
        "undetermined": "undetermined",
    }
    return forms.get(detail.status, "{}").format(number_text(detail.value))


def key_number(name: str, detail: Value, pinned: Value | None = None) -> dict[str, str]:
    asides = [
        uncertainty(detail),
        "" if detail.truth is None else f"truth {number_text(detail.truth)}",
        "" if pinned is None else f"pinned {value_text(pinned)}",
    ]
    return {
        "name": name,
        "label": detail.label or heading(name),
        "value": value_text(detail),
        "unit": "" if detail.value is None else detail.unit,
        "aside": " · ".join(filter(None, asides)),
    }


def summary_table(result: Result, described: Descriptions) -> Columns:
    details = result.details
    columns = {
        "quantity": [detail.label or heading(name) for name, detail in details.items()],
        "value": [detail.value for detail in details.values()],
        "unit": [detail.unit for detail in details.values()],
        "status": [detail.status for detail in details.values()],
        "uncertainty": [uncertainty(detail) for detail in details.values()],
        "truth": ["" if detail.truth is None else detail.truth for detail in details.values()],
        "meaning": [described.of_value(name) for name in details],
    }
    filled = {name: cells for name, cells in columns.items() if any(c != "" for c in cells)}
    return {name: np.array(cells, object) for name, cells in filled.items()}
