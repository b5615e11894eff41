"""Write models/parameters.md from the model classes."""

from pathlib import Path

from evoloom import catalog
from evoloom.core import fields

TARGET = Path(__file__).parent / "models" / "parameters.md"


def permitted(field):
    if isinstance(field, fields.NumberField):
        low, high = field.bounds
        if low is None and high is None:
            return "above 0" if field.log else ""
        return (
            f"{low:g} to {high:g}"
            if None not in field.bounds
            else f"≥ {low:g}"
            if high is None
            else f"≤ {high:g}"
        )
    return ", ".join(map(str, getattr(field, "options", ())))


def row(name, field):
    meaning = " ".join(filter(None, [field.label, field.symbol, field.unit and f"({field.unit})"]))
    meaning += f". {field.doc}" * bool(field.doc) + " *Simulation only.*" * field.simulation
    default = getattr(field, "none", "") or field.format(field.default)
    cells = (
        f"`{name}`",
        meaning,
        default if len(default) < 40 else default[:37] + "…",
        permitted(field),
    )
    return "| " + " | ".join(" ".join(cell.replace("|", "\\|").split()) for cell in cells) + " |"


def text():
    lines = ["# Parameters", "", "Generated from the model classes by `make docs`."]
    for name, entry in catalog.entries.items():
        if entry.topic != "own":
            lines += [
                "",
                f"## {name}",
                "",
                entry.question,
                "",
                "| Name | Meaning | Default | Values |",
            ]
            lines += ["|---|---|---|---|", *(row(*item) for item in catalog[name].fields().items())]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TARGET.write_text(text(), "utf-8")
