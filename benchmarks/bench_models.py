"""Every model at its usual size and at ten times that, by four routes, as a Markdown table.

Times are elapsed, on all cores. Python, the page and the notebook have met the model before, at
other values; the command starts afresh. The page and the notebook have Run pressed, and are timed
until every stage is done. Name pages to time only those.
"""

import asyncio
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from urllib.parse import urlencode

from jupyter_client.manager import run_kernel

from benchmarks.bench_frame import main_slider
from benchmarks.clients import Client
from benchmarks.harness import elapsed, evoloom_command
from evoloom import QUICK, catalog
from tests.app.browser import free_port, server

# The parameter that sets each model's size; None where its work does not grow with any.
SIZES = {
    "drift": "populations",
    "retention": "pairs",
    "subfunctionalization": "pairs",
    "dosage-balance": "regions",
    "duplicability": None,
    "expression-cost": None,
    "segregating-duplicate": "population",
    "ks-mixture": "pairs",
    "ks-population": "founders",
    "synteny": "genes",
    "paranome": "founders",
    "birth-death": "families",
    "gene-family": "families",
    "family-qbd": "families",
    "reconciliation": "families",
    "family-sizes": "families",
    "polyploid-loss": "size",
    "ka-ks": "codons",
    "asymmetry": "codons",
    "gene-conversion": "length",
    "mcdonald-kreitman": None,
    "ou-process": "genes",
    "expression-tree": "genes",
    "relative-rate": "genes",
    "conservation": "genes",
    "ancestral-expression": "genes",
    "tissue-quartet": "genes",
    "expression-shift": "genes",
    "duplicate-fate": "triplets",
    "family-expression": "families",
    "attractors": "genes",
    "boolean-network": "genes",
    "network-evolution": "population",
    "network-duplication": "founders",
    "assimilation": "population",
    "noise-robustness": "population",
    "oscillator-design": "links",
    "stage-transition": "solutions",
    "network-dynamics": None,
    "network-inference": "genes",
    "inference-comparison": "series",
    "tree-shapes": "tips",
    "substitution": "sites",
    "distance-tree": "taxa",
    "likelihood-tree": "taxa",
    "tandem-history": "genes",
    "tree-accuracy": "replicates",
    "genome-history": "families",
}
# What else the larger size sets: a size that has no default, the most within a limit, or
# fewer long replicates.
WHEN_LARGE = {
    "network-evolution": {"founders": 2},
    "assimilation": {"founders": 2},
    "noise-robustness": {"replicates": 2, "generations": 20},
    "oscillator-design": {"genes": 40},
    "inference-comparison": {"series": 60, "runs": 2, "budget": 500, "noise_levels": "0.05"},
    "genome-history": {"families": 45_000},
}

# The kernel has no browser, so the view is told what one would first say.
NOTEBOOK = """
import time, evoloom
from evoloom_app import explore

def show(name, values, press_run):
    view = explore(evoloom.catalog[name](**values))
    display(view)
    for action in [{"do": "hello", "width": 1000}] + [{"do": "run"}] * press_run:
        view._handle_msg(action)
        while (status := view.session.display.sent["status"])["waiting"]:
            time.sleep(0.002)
    view.close()
    assert not status["alerts"], status["alerts"]
"""


def larger(name):
    """The values for ten times the size, or for the most that is allowed, and their label."""
    if (size := SIZES[name]) is None:
        return None, "none"
    field, others = catalog[name].field(size), WHEN_LARGE.get(name, {})
    values = {size: others.get(size) or min(10 * field.default, field.bounds[1])} | others
    usual = field.default or values[size] // 10
    label = f"`{size}` {usual:,}; {values[size]:,}" + " (the most)" * (values[size] < 10 * usual)
    return values, label + "".join(f", `{k}` {v}" for k, v in others.items() if k != size)


def elsewhere(name):
    """Values that load what the defaults need, and leave none of their results in a cache."""
    slider, values = main_slider(catalog[name])
    return {slider: values[len(values) // 2]} | dict.fromkeys(
        {"seed"} & {*catalog[name].fields()}, 99
    )


def in_python(name, values):
    return elapsed(catalog[name](**values).run)


def by_command(name, values):
    options = (f"--{key}={value}" for key, value in values.items())
    return elapsed(partial(evoloom_command, "run", name, *options))


async def on_page(port, name, values, press_run=True):
    start = time.perf_counter()
    client = await (await Client(port).open("?" + urlencode({"page": name} | values))).settle()
    if press_run and client.shown["status"]["held"]:
        await client.do("run")
        await client.settle()
    seconds, alerts = time.perf_counter() - start, client.shown["status"]["alerts"]
    client.close()
    assert not alerts, (name, alerts)
    return seconds


@contextmanager
def notebook():
    """A function that times one view in a running kernel."""

    def execute(code):
        reply = kernel.execute_interactive(code, output_hook=lambda message: None, timeout=300)
        assert reply["content"]["status"] == "ok", (code, reply["content"]["evalue"])

    def view(name, values, press_run=True):
        return elapsed(partial(execute, f"show({name!r}, {values!r}, {press_run})"))

    with run_kernel(stderr=subprocess.DEVNULL) as kernel:
        execute(NOTEBOOK)
        yield view


def cell(seconds):
    return f"{seconds:.{3 if seconds < 0.0995 else 2 if seconds < 0.995 else 1}f}"


def main(names):
    for option in "list", "--help":
        seconds = min(elapsed(partial(evoloom_command, option)) for _ in range(3))
        print(f"`evoloom {option}` takes {seconds:.2f} s.")
    print("\n| Model | Size: usual; large | Python, s | Command, s | Page, s | Notebook, s |")
    print("|---" * 6 + "|")
    port = free_port()
    with server(port=port, log=subprocess.DEVNULL), notebook() as in_notebook:
        routes = in_python, by_command, lambda *case: asyncio.run(on_page(port, *case)), in_notebook
        for name in names:
            catalog[name](**elsewhere(name)).run(within=QUICK)
            asyncio.run(on_page(port, name, elsewhere(name), press_run=False))
            in_notebook(name, elsewhere(name), press_run=False)
            large, label = larger(name)
            sizes = [{}, large] if large else [{}]
            cells = ("; ".join(cell(route(name, values)) for values in sizes) for route in routes)
            print(f"| `{name}` | {label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or catalog)
