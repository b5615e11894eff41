"""Forty students on one server, on loopback: python -m benchmarks.bench_class [NAME ...]

A name is a page, a lesson, a lesson's step (`dosage:3`), `pages` or `lessons`. Each student moves
a slider to a value of their own every 5 s. A move has settled once the open tab and the key
numbers are final. A lesson is tried at its first step with a slider on each of its pages, and each
mystery is opened by all at once. A trial takes 20 s, and the clients share the server's cores.
"""

import asyncio
import sys
import time
from urllib.parse import urlencode

import numpy as np

from benchmarks.bench_frame import across, main_slider
from benchmarks.bench_load import PROCESSES, megabytes, own_value
from benchmarks.clients import Client
from benchmarks.harness import verdict
from evoloom import QUICK, catalog
from evoloom.core.fields import NumberField
from evoloom_app.lessons.reading import library
from evoloom_app.lessons.solving import set_up
from evoloom_app.workbench import links
from tests.app.browser import free_port, listening

CLASS, PERIOD, MOVES = 40, 5, 3
LESSONS = library(None)


async def student(client, slider, values, rng):
    """The seconds that each move took to settle; infinite if the next came first."""
    times, start = [], time.perf_counter() + rng.uniform(0, PERIOD)
    for move in range(MOVES):
        due = start + move * PERIOD
        await asyncio.sleep(max(0, due - time.perf_counter()))
        try:
            async with asyncio.timeout(due + PERIOD - time.perf_counter()):
                await client.nudge(slider, own_value(values, rng))
                await client.settle(in_view=True)
            assert not client.shown.pop("refused", False), client.shown["status"]["alerts"]
            times.append(time.perf_counter() - due)
        except TimeoutError:
            times.append(np.inf)
    return times


async def seated(port, query, prediction):
    client = await (await Client(port).open(query)).settle()
    if prediction:  # which unlocks the sliders
        await client.do("answer", text=prediction)
        await client.until(lambda: client.shown["lesson"]["outcome"])
    if client.shown["status"]["held"] and "lesson" in query:
        await client.do("run")
    return await client.settle()


async def hold(server, query, slider, values, prediction=""):
    port, process = server
    clients = await asyncio.gather(*(seated(port, query, prediction) for _ in range(CLASS)))
    streams = np.random.default_rng(0).spawn(CLASS)
    moves = (student(c, slider, values, rng) for c, rng in zip(clients, streams, strict=True))
    times, memory = np.ravel(await asyncio.gather(*moves)), megabytes(process)
    for client in clients:
        client.close()
    settled = 100 * np.isfinite(times).mean()
    print(
        f"{query.partition('=')[2]}, {slider}: {settled:.0f}% settled ({verdict(settled >= 95)}), "
        f"median {np.median(times):.2f} s; {memory:.0f} MB ({verdict(memory <= 1500)})",
        flush=True,
    )


async def first_sight(port, query, has_numbers):
    """The median of the seconds from asking for a page to its first number, or else chart."""

    async def one():
        start, client = time.perf_counter(), await Client(port).open(query)
        part, items = ("status", "numbers") if has_numbers else ("charts", "spoken")
        await client.until(lambda: client.shown[part][items])
        return time.perf_counter() - start, client

    await asyncio.sleep(PERIOD)  # for the last trial's pages to close
    times, clients = zip(*await asyncio.gather(*(one() for _ in range(CLASS))), strict=True)
    for client in clients:
        client.close()
    return np.median(times)


async def mystery(server, lesson, number):
    """Everyone's mystery is their own, while a class computes the plain page's link once."""
    step = lesson.steps[number - 1]
    model, has_numbers = catalog[step.page], step.owned("numbers") != []
    settings = links.write(model.fields(), set_up(lesson, step).before, model.defaults())
    plain = "?" + urlencode(
        {"page": step.page, "tab": step.tab.text if step.tab else ""} | settings
    )
    secret = f"?lesson={lesson.name}:{number}"
    for client in await asyncio.gather(*(seated(server[0], secret, "") for _ in range(8))):
        client.close()  # each process has now loaded the page's code
    without, within = [await first_sight(server[0], q, has_numbers) for q in (plain, secret)]
    print(
        f"{lesson.name}:{number}, a mystery: first {'number' if has_numbers else 'chart'} after "
        f"{within:.2f} s; the plain page {without:.2f} s ({verdict(within <= 2 * without)})",
        flush=True,
    )


def slider_of(step):
    """The first slider that a step frees, if any."""
    fields = catalog[step.page].fields()
    free = () if step.settings["mystery"] else step.owned("controls") or ()
    return next((name for name in free if type(fields[name]) is NumberField), None)


async def teach(server, name):
    title, _, only = name.partition(":")
    lesson, tried = LESSONS[title], set()
    for number, step in enumerate(lesson.steps, 1):
        model, slider = catalog[step.page], slider_of(step)
        if only not in ("", str(number)):
            continue
        model().run(within=QUICK)
        if step.settings["mystery"]:
            await mystery(server, lesson, number)
        elif slider and step.page not in tried:
            tried.add(step.page)
            guess = next(iter(step.choices), "1") if step.is_prediction else ""
            values = across(model.field(slider))
            await hold(server, f"?lesson={title}:{number}", slider, values, guess)


async def main(names):
    port, groups = free_port(), {"pages": catalog, "lessons": LESSONS}
    command = [sys.executable, "-m", "evoloom_app", "serve", "--no-browser", "--port", str(port)]
    with listening([*command, "--processes", PROCESSES], port) as process:
        for group in names or groups:
            for name in groups.get(group, [group]):
                if name in catalog and group != "lessons":
                    catalog[name]().run(within=QUICK)  # compiles its kernels
                    await hold((port, process), f"?page={name}", *main_slider(catalog[name]))
                else:
                    await teach((port, process), name)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
