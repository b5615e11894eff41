"""The page frame without a browser: stages, jobs, links and uploads."""

import functools
import os

import psutil
import pytest

from evoloom import Output
from evoloom.core.progress import silent
from evoloom_app import limits
from evoloom_app.computing.tasks import CACHE
from evoloom_app.computing.worker import Worker
from tests.app.client import Client
from tests.toy import CALLS, Toy


@pytest.fixture(autouse=True)
def empty_cache():
    CACHE.clear()
    CALLS.clear()


def test_a_fit_setting_does_not_repeat_the_simulation_and_a_class_computes_once():
    Client().set("scale", "2")
    assert Client("b", scale="2").summary["mean"] == Toy(scale=2).run().summary["mean"]
    assert CALLS[:4] == ["sample", "fit", "fit", "sample"]  # the last is the check's own run


def test_quick_stages_wait_for_the_slider_to_rest():
    client = Client()
    for value in "234":
        client.do("set", wait=False, name="centre", value=value, dragging=True)
    assert CALLS.count("fit") == 1 and "mean" not in client.summary
    assert client.do("rest").summary["mean"] == pytest.approx(4, abs=0.5)
    assert CALLS.count("fit") == 2


def test_view_settings_and_tabs_recompute_nothing():
    client = Client().set("view.log_y", "true").do("tab", title="Line")
    assert CALLS == ["sample", "fit"]
    assert client.shown["link"] == "?page=Toy&view.log_y=true&tab=Line"
    assert client.session.display.board.shown[0].scene.y.log


def test_long_stages_wait_for_run_and_again_after_a_change():
    client = Client()
    assert client.status["held"] == ["slow"] and "total" not in client.summary
    assert client.do("run").summary["total"] == Toy().run().summary["total"]
    assert client.set("size", "9").status["held"] == ["slow"]


def test_cancel_kills_a_job_only_when_nobody_else_wants_it(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "GRACE_SECONDS", 0.2)
    first, second = (Client(owner, gate=str(tmp_path / "never")) for owner in "ab")
    for client in first, second:
        client.do("run", wait=False).until(lambda client=client: "so_far" in client.summary)
    worker = psutil.Process(first.summary["so_far"])
    assert worker.pid == second.summary["so_far"] != os.getpid()
    assert first.do("cancel").status["held"] == ["slow"]
    assert second.until(lambda: True).status["waiting"] and worker.status() != "zombie"
    second.session.close()
    assert not psutil.wait_procs([worker], 30)[1]


def test_the_queue_is_fair_and_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_JOBS", 3)
    owners = [*(f"busy{n}" for n in range(limits.WORKERS)), "a", "a", "b", "c"]
    clients = [Client(owner, gate=str(tmp_path / str(n))) for n, owner in enumerate(owners)]
    for client in clients[:-4]:
        client.do("run", wait=False).until(lambda client=client: "so_far" in client.summary)
    for client in clients[-4:]:
        client.do("run", wait=False)
    places = [client.until(lambda: True).status["waiting"][0]["place"] for client in clients[-4:-1]]
    assert places == [1, 3, 2]
    assert "queue is full" in clients[-1].status["alerts"][0]
    assert clients[-1].status["held"], "Run is still on offer"
    for client in reversed(clients):
        client.do("cancel")


def test_a_job_past_its_time_is_stopped(monkeypatch):
    from functools import partial

    from evoloom import InputError
    from evoloom_app.computing.tasks import run_stage
    from evoloom_app.computing.worker import Worker

    monkeypatch.setenv("EVOLOOM_JOB_SECONDS", "1")
    worker = Worker()
    with pytest.raises(InputError, match="ran for more than"):
        worker.run(partial(run_stage, Toy, "slow", {"wait": 100}, {"sample": None}), print)
    worker.close()


def test_errors_show_in_place_and_clear():
    client = Client().set("scale", "7")
    assert client.status["alerts"] == ["That scale is too large. Lower it."]
    assert client.session.display.board.shown
    assert "must be a number" in client.set("scale", "1,5").status["alerts"][0]
    assert client.set("scale", "2").status["alerts"] == []


def test_one_bad_value_in_a_link_keeps_the_others():
    client = Client(size="1e2", centre="99", colour="red")
    assert client.session.model.size == 100 and len(client.status["alerts"]) == 2


def test_a_link_cannot_name_a_file_on_the_server(tmp_path):
    (tmp_path / "secret.txt").write_text("1\n2\n")
    client = Client(data=str(tmp_path / "secret.txt"))
    assert "no data set" in client.status["alerts"][0] and not client.summary


def test_uploads_outlive_a_page_but_stay_private():
    link = Client("a").upload(b"1\n5\n").shown["link"].partition("data=")[2]
    assert Client("a", data=link).summary["mean"] == 3
    stranger = Client("b", data=link)
    assert "not here" in stranger.status["alerts"][0] and not stranger.summary
    assert stranger.shown["controls"][0]["uploads"] == []


def test_uploads_have_a_quota_and_expire(monkeypatch):
    monkeypatch.setattr(limits, "VISITOR_MEGABYTES", 1)
    client = Client().upload(b"1\n" * 300_000)
    first = client.session.model.data
    assert "Delete one" in client.upload(b"2\n" * 300_000).status["alerts"][0]
    assert client.session.model.data == first
    os.utime(first.path.with_name("about.json"), (0, 0))
    assert client.upload(b"2\n" * 300_000).summary["mean"] == 2
    assert not first.path.exists()


def test_pin_steps_presets_and_tables():
    client = Client().do("pin").do("preset", name="Far")
    assert "pinned" in client.status["numbers"][0]["aside"]
    assert client.session.display.board.shown[0].scene.marks[0].label == "Pinned run"
    assert client.do("step", index=1).shown["player"]["caption"] == "first 2"
    assert client.session.display.board.shown[0].scene.marks[-1].size == 2
    client.do("preset").do("tab", title="Tables")
    client.do("browse", table="sample", search="G4", sort="index", descending=True)
    assert [row[3] for row in client.shown["content"]["table"]["rows"][:2]] == ["g49", "g48"]


class Lazy:
    """Fills in a cached property halfway through its own pickling, as another thread might."""

    def __init__(self):
        self.first, self.second = Reader(self), 2

    @functools.cached_property
    def later(self):
        return 3


class Reader:
    def __init__(self, lazy):
        self.lazy = lazy

    def __reduce__(self):
        return int, (self.lazy.later,)


def test_a_result_can_be_cached_and_sent_to_a_worker_while_another_visitor_reads_it():
    CACHE.put("shared", output := Output(Lazy()))
    assert CACHE.get("shared") is output
    worker = Worker()
    try:
        task = functools.partial(lambda lazy, progress: Output(vars(lazy)), Lazy())
        assert worker.run(task, silent).value == {"first": 3, "second": 2}
    finally:
        worker.close()


def test_a_tab_offers_the_view_settings_of_the_charts_that_it_draws():
    client = Client(page="family-qbd", tab="On a species tree")
    tab = client.session.tab
    assert client.control("view.find") and "find" not in tab.views_for(tab.charts[1:])


def test_the_ages_shown_unfold_when_an_old_duplication_crowds_the_young():
    client = Client(page="tandem-history")
    assert client.control("view.ages")["advanced"]
    young = "".join(f">g{n}\n{'A' * n}C{'A' * (199 - n)}\n" for n in range(5))
    client.upload(f"{young}>old\n{'G' * 70}{'A' * 130}\n".encode(), "array.fa")
    assert not client.control("view.ages")["advanced"]
