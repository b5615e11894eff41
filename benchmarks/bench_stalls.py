"""What one visitor's worst does to another's page, on one server process, on loopback.

The bystander moves a slider ten times a second, and rests it for a fit every second.
"""

import asyncio
import base64
import gzip
import itertools
import subprocess
import time

import numpy as np

from benchmarks.clients import Client
from benchmarks.harness import measure
from evoloom import QUICK, catalog
from tests.app.browser import free_port, server

ROWS, CHUNK = 700_000, 2**20


def ks_table():
    ks = np.random.default_rng(0).lognormal(size=ROWS)
    lines = (f"gene{n}\tgene{n + 1}\t{value:.5f}\n" for n, value in enumerate(ks))
    return "".join(["gene1\tgene2\tks\n", *lines]).encode()


async def upload(client, file, content):
    for start in range(0, len(content), CHUNK):
        chunk = base64.b64encode(content[start : start + CHUNK]).decode()
        ends = {"first": not start, "last": start + CHUNK >= len(content)}
        await client.do("upload", name="data", file=file, chunk=chunk, **ends)
    await client.settle()


async def download(client, file):
    await client.do("download", file=file)
    await client.until(lambda: "download" in client.shown)
    while "name" not in client.shown["download"]:
        await client.do("more")


async def search(client, table):
    await client.do("tab", title="Tables")
    for text in "g", "ge", "1":
        await client.do("browse", table=table, search=text, sort="gene")
    await client.settle()


async def type_and_leave(port):
    client = await Client(port).open("?page=assimilation")
    for noise in "3", "5":
        await client.do("set", name="noise", value=noise)
        await asyncio.sleep(2)
    client.close(leave=False)
    await asyncio.sleep(3)


async def beside(bystander, label, action):
    """Report the bystander's longest waits while `action` goes on."""
    task, moves, fits = asyncio.ensure_future(action), [], []
    start = time.perf_counter()
    for count in itertools.count():
        value = repr(np.random.default_rng().uniform(0.4, 1))
        moves.append(await bystander.do("set", name="wgd_ks", value=value, dragging=True))
        if count % 10 == 9:
            rested = time.perf_counter()
            await bystander.do("rest")
            await bystander.settle(in_view=True)
            fits.append(time.perf_counter() - rested)
            if task.done():
                break
        await asyncio.sleep(0.1)
    await task
    print(f"{label} ({time.perf_counter() - start:.0f} s):")
    measure("  the bystander's slowest slider move", 1e3 * max(moves), "ms", 500, 3)
    measure("  and slowest fit", max(fits), "s", 2, 2)


async def main(port):
    bystander, other = [await Client(port).open("?page=ks-mixture") for _ in range(2)]
    await bystander.settle()
    table = ks_table()
    packed = gzip.compress(b"0.5\n" * 10**8)
    await beside(bystander, "Nobody else", asyncio.sleep(2))
    await beside(bystander, "Values typed far beyond a slider", type_and_leave(port))
    await beside(bystander, "400 MB of gzip in 0.4 MB", upload(other, "a.txt.gz", packed))
    await beside(bystander, f"An upload of {ROWS:,} pairs", upload(other, "pairs.tsv", table))
    other = await (await Client(port).open("?page=conservation&genes=100000")).settle()
    await other.do("run")
    await other.settle()
    await beside(bystander, "A download of 100,000 rows", download(other, "genes.csv"))
    await beside(bystander, "That table, searched and sorted", search(other, "genes"))


if __name__ == "__main__":
    for page in "ks-mixture", "assimilation", "conservation":
        catalog[page]().run(within=QUICK)
    port = free_port()
    with server(port=port, log=subprocess.DEVNULL):
        asyncio.run(main(port))
