"""One visitor's work must not keep another's waiting."""

import base64
import os
import pickle
import queue
import threading
import time
import weakref
from functools import partial

import numpy as np
import psutil
import pytest

from evoloom import Output
from evoloom.io.writers import csv_text
from evoloom_app import limits
from evoloom_app.computing import jobs, pickling, pool, shelf
from evoloom_app.computing.holdings import Holdings
from evoloom_app.computing.pipeline import Pipeline
from evoloom_app.computing.tasks import CACHE, SharedCache, run_stage
from evoloom_app.workbench import deliveries, session, tables
from tests.app.client import Client
from tests.toy import CALLS, Boaster


@pytest.fixture(autouse=True)
def empty_cache():
    CACHE.clear()


@pytest.mark.parametrize(("tab", "order"), [("Shown", "shown hidden"), ("Hidden", "hidden shown")])
def test_what_is_in_view_is_computed_first(tab, order, monkeypatch):
    client, lane, free = Client(page="Boaster"), jobs.Lane(1), threading.Event()
    monkeypatch.setattr(jobs, "THREADS", lane)
    lane.submit("busy", lambda progress: Output(free.wait()), "other", lambda: None)
    CALLS.clear()
    client.do("draw", wait=False).do("tab", wait=False, title=tab)
    free.set()
    client.settle()
    assert order.split() == CALLS


def test_a_typed_value_runs_where_it_can_be_killed():
    client = Client(page="Boaster")
    assert client.summary["pid"] == os.getpid()
    client.do("set", wait=False, name="seconds", value="1000")
    while not (running := [job for job in jobs._jobs.values() if job.in_view and job.worker]):
        client.until(lambda: True)
    worker = running[0].worker
    assert Client("b", page="Boaster", seed="2").summary["pid"] == os.getpid()
    assert client.set("seconds", "0").summary["pid"] == os.getpid()
    assert worker._process.wait(30) != 0


def test_work_that_overruns_leaves_the_server(monkeypatch):
    monkeypatch.setattr(jobs, "OVERRUN", 0.05)
    client = Client(page="Boaster", reports="true", seconds="0.3")
    assert client.summary["pid"] != os.getpid() and not client.status["alerts"]


def test_forty_presses_of_run_get_places_and_an_estimate(tmp_path):
    clients = [Client(f"student{n}", gate=str(tmp_path / str(n))) for n in range(40)]
    for client in clients[: limits.WORKERS]:
        client.do("run", wait=False).until(lambda client=client: "so_far" in client.summary)
    queued = [client.do("run", wait=False) for client in clients[limits.WORKERS :]]
    jobs.LONG.recent.extend([10] * 10)
    told = [client.until(lambda: True).status["waiting"][0] for client in queued]
    assert [one["place"] for one in told] == [*range(1, len(queued) + 1)]
    assert told[-1]["wait"] == pytest.approx(10 * len(queued) / limits.WORKERS, rel=0.5)
    for client in reversed(clients):
        client.do("cancel")


def test_a_thread_that_cannot_be_stopped_is_replaced(monkeypatch):
    monkeypatch.setattr(jobs, "OVERRUN", 0.05)
    lane, free, done = jobs.Lane(1, brisk=True), threading.Event(), threading.Event()
    stuck = lane.submit("stuck", lambda progress: Output(free.wait()), "a", lambda: None)
    lane.submit("next", lambda progress: Output(), "b", done.set)
    assert done.wait(30) and not stuck.output
    free.set()


def test_a_stage_that_was_seen_to_overrun_leaves_the_server(monkeypatch):
    monkeypatch.setattr(jobs, "OVERRUN", 0.05)
    monkeypatch.setattr(jobs, "_seconds", {})
    assert Client(page="Boaster", seconds="0.1").summary["pid"] == os.getpid()
    assert Client("b", page="Boaster", seconds="0.11").summary["pid"] != os.getpid()


def test_an_endless_upload_makes_way_for_another_and_can_be_cancelled(monkeypatch):
    monkeypatch.setattr(jobs, "APART", jobs.Lane(1, pool.YIELDING, brisk=True))
    monkeypatch.setattr(jobs, "OVERRUN", 1)
    first, second = Client("a"), Client("b")
    chunk = base64.b64encode(b"1 endless").decode()
    first.do("upload", False, name="data", file="a.txt", chunk=chunk, first=True, last=True)
    first.until(lambda: first.session.arrivals.errand.job)
    assert second.upload(b"1 2 6").summary["mean"] == 3
    assert first.until(lambda: True).status["waiting"][0]["long"]
    assert not first.do("cancel").status["waiting"] and first.session.model.data is None


def test_files_are_written_in_a_thread_and_sent_in_pieces(monkeypatch):
    client, threads = Client(size="1000"), []
    whole = client.download("sample.csv")
    monkeypatch.setattr(deliveries, "PIECE", 4000)
    monkeypatch.setattr(
        session, "csv_text", lambda t: threads.append(threading.current_thread()) or csv_text(t)
    )
    client.do("tab", title="Tables").do("browse", table="sample").received.clear()
    assert client.download() == whole and threads != [threading.current_thread()]
    assert sum("download" in message for message in client.received) == -(-len(whole) // 4000) > 3


def test_a_large_table_is_searched_in_a_thread(monkeypatch):
    client = Client(size="1000", tab="Tables")
    asked = {"table": "sample", "search": "g99", "sort": "name", "descending": True}
    direct = client.do("browse", **asked).shown["content"]
    monkeypatch.setattr(tables, "QUICK_CELLS", 0)
    client.do("browse", table="sample").do("browse", **asked)
    assert client.session.rows.errand.output and client.shown["content"] == direct
    assert direct["table"]["count"] == 11


def test_a_shelved_page_frees_its_results_and_loses_nothing():
    client = Client(size="1000").do("run").do("pin").set("centre", "2").do("run")
    before, table = dict(client.shown), client.download("sample.csv")
    held = [weakref.ref(column) for column in client.session.result.columns["sample"].values()]
    held += (weakref.ref(one) for pipeline in client.session.pipelines for one in pipeline.outputs)
    CACHE.clear()
    CALLS.clear()
    client.session.shelve()
    shelf._writer.submit(int).result()
    assert [one() for one in held] == [None] * len(held)
    assert client.download("sample.csv") == table and not CALLS
    assert client.status == before["status"] and not client.status["held"]


def test_the_idlest_pages_make_room_and_a_shared_result_counts_once():
    holdings, shelved = Holdings(megabytes=3), []
    pages = {name: partial(shelved.append, name) for name in "abcd"}
    common, second, third = (Output(np.zeros(150_000)) for _ in range(3))  # 1.2 MB each
    for name, held in ("a", common), ("b", second), ("c", common), ("a", common):
        holdings.note(pages[name], {held}, 0)
    assert not shelved
    holdings.note(pages["d"], {third}, 0)
    assert shelved == ["b"]
    holdings.note(pages["d"], {third}, 10**7)
    assert shelved == ["b", "c", "a"]


def test_a_reload_finds_what_run_gave_after_a_class_has_filled_the_cache():
    client = Client().do("run")
    CACHE.clear()
    assert "total" in client.reload().summary


def test_a_class_shares_a_result_that_is_too_large_for_the_cache():
    cache, large = SharedCache(megabytes=1), Output(np.zeros(10**6))
    cache.put("key", large)
    assert cache.get("key") is large
    del large
    assert cache.get("key") is None


def test_the_page_that_has_waited_longest_is_served_first():
    lane, free, order = jobs.Lane(1), threading.Event(), queue.Queue()
    lane.submit("busy", lambda progress: Output(free.wait()), "other", lambda: None, since=1)
    for since in 4, 2, 3:
        task = partial(lambda since, progress: Output(order.put(since)), since)
        lane.submit(str(since), task, str(since), lambda: None, since=since)
    free.set()
    assert [order.get(timeout=30) for _ in range(3)] == [2, 3, 4]


def test_results_that_nobody_will_read_are_not_computed():
    def stages_run(seed, only):
        woken = threading.Event()
        pipeline, values = Pipeline(Boaster, "a", woken.set), Boaster(seed=seed).values()
        CALLS.clear()
        while not pipeline.advance(values, only, only=only).complete:
            assert woken.wait(30)
            woken.clear()
        return sorted(CALLS)

    assert stages_run(1, set()) == ["hidden", "shown"]
    assert stages_run(2, {"pid"}) == ["shown"]
    assert stages_run(3, {"pid", "from who knows where"}) == ["hidden", "shown"]


def test_lanes_share_their_idle_workers_until_these_are_worn(monkeypatch):
    workers, pids = pool.Pool(yields=True), []
    monkeypatch.setattr(pool, "MOST_MODELS", 2)
    monkeypatch.setattr(pool, "LEAST_SECONDS", 0)
    for model in "abac":
        done, task = threading.Event(), partial(run_stage, Boaster, "shown", Boaster().values(), {})
        job = jobs.Lane(1, workers).submit(model, task, "a", done.set, kind=(model,), cached=False)
        assert done.wait(120)
        pids.append(job.output.summary["pid"].value)
        while not workers._idle:  # its lane tells the listener first
            time.sleep(0.01)
    assert pids[0] == pids[1] == pids[2] != pids[3] and not psutil.pid_exists(pids[0])
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0)
    workers.prune()
    assert not psutil.pid_exists(pids[3])


@pytest.mark.parametrize("kind", [object, "T"])
def test_long_columns_of_names_are_whole_after_travelling_in_pieces(kind):
    names = [f"gene{n}" for n in range(2 * pickling.PIECE + 1)]
    column = pickle.loads(pickling.dumps(np.array(names, kind)))
    assert column.tolist() == names and column.dtype == np.dtype(kind)
    assert csv_text({"gene": column}).split() == ["gene", *names]
