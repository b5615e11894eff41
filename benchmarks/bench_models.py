"""Every model at its defaults, through Python, the command line and the page, as Markdown.

Stages that wait for Run are left out; the topics' benchmarks time those.
"""

import asyncio
import subprocess
import sys
import time

import numpy as np

from benchmarks.bench_frame import main_slider
from benchmarks.clients import Client
from benchmarks.harness import cpu_seconds, measure
from evoloom import QUICK, catalog
from tests.app.browser import free_port, server

COMMAND = [sys.executable, "-m", "evoloom_app"]


def command_seconds(*arguments, repeats=1):
    return cpu_seconds(
        lambda: subprocess.run([*COMMAND, *arguments], capture_output=True, check=True),
        repeats,
        False,
    )


async def page_seconds(port, name):
    """Opening, a move of the main slider, and whether anything waits for Run."""
    (await (await Client(port).open(f"?page={name}")).settle()).close()
    start = time.perf_counter()
    client = await Client(port).open(f"?page={name}")
    opened, held = time.perf_counter() - start, client.shown["status"]["held"]
    slider, values = main_slider(catalog[name])
    moves = [await client.do("set", name=slider, value=repr(v), dragging=True) for v in values[::4]]
    client.close()
    return opened, np.median(moves), held


if __name__ == "__main__":
    for arguments in ["list"], ["--help"]:
        measure(f"evoloom {arguments[0]}", command_seconds(*arguments, repeats=3), "s", 0.5)
    print(
        "| Model | Python, ms | Command, s | Page opens, ms | Slider, ms |\n|---|---|---|---|---|"
    )
    port = free_port()
    with server(port=port, log=subprocess.DEVNULL):
        for name in sys.argv[1:] or catalog:
            python = cpu_seconds(lambda name=name: catalog[name]().run(within=QUICK), 1)
            opened, move, held = asyncio.run(page_seconds(port, name))
            command = "has Run stages" if held else f"{command_seconds('run', name):.1f}"
            print(
                f"| `{name}` | {1e3 * python:.0f} | {command} | {1e3 * opened:.0f} | "
                f"{1e3 * move:.0f} |",
                flush=True,
            )
