"""What differs on Windows and macOS, as far as any system can imitate it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from distributed import LocalCluster

from evoloom_app.cli import main
from evoloom_app.cli.parser import parse
from evoloom_app.computing.one_thread import ONE_THREAD

RELEASED = Path(__file__).with_name("released")
# Redirected output, and files that are opened without an encoding, as on Windows. Python then
# also warns of each such file.
LEGACY = {"PYTHONIOENCODING": "cp1252", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
LEGACY |= {"PYTHONWARNDEFAULTENCODING": "1"}
WAIT = 120

MODELS = '''
import os

import param
import threadpoolctl

from evoloom import Model, Output, Value, stage
from evoloom.core.parallel import parallel_map


def place(_):
    import scipy.linalg

    return os.getpid(), max((p["num_threads"] for p in threadpoolctl.threadpool_info()), default=1)


class Places(Model):
    """Where its tasks run."""

    jobs = param.Integer(3, bounds=(1, 9), doc="The number of tasks.")

    @stage()
    def count(self):
        found = [place(0), *parallel_map(place, range(self.jobs))]
        pids, threads = zip(*found)
        numbers = {"processes": len({*pids}), "threads": max(threads)}
        return Output(summary={name: Value(n, name) for name, n in numbers.items()})
'''

# A server in miniature: it starts one worker, and prints a line once that is at work.
SERVER = """
import itertools, signal, sys
from evoloom_app.computing import worker

def work(progress, holds_gil=sys.argv[2] == "True"):
    import os, time
    progress(0, str(os.getpid()))
    sum(itertools.repeat(0)) if holds_gil else time.sleep(600)

sys.executable = sys.argv[1]
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
worker.end_workers_on_sigterm()
worker.Worker(yields=False).run(work, lambda fraction, pid, partial: print(pid, flush=True))
"""
posix = pytest.mark.skipif(os.name != "posix", reason="it needs signals and a shell script")


def command(*words, folder=None, **env):
    """What the command prints in a process of its own, in which nothing limits BLAS."""
    environment = {name: text for name, text in os.environ.items() if name not in ONE_THREAD}
    done = subprocess.run(
        [sys.executable, "-m", "evoloom_app", *words],
        cwd=folder,
        env=environment | LEGACY | env,
        capture_output=True,
    )
    errors = done.stderr.decode()
    assert done.returncode == 0, errors
    warned = [line for line in errors.splitlines() if "EncodingWarning" in line]
    assert not [line for line in warned if "site-packages" not in line]
    return done.stdout.decode("utf-8-sig")


@pytest.fixture
def folder(tmp_path):
    (made := tmp_path / "Łucja's files [old]").mkdir()
    return made


@pytest.mark.parametrize("words", ["lessons list", "run subfunctionalization"])
def test_redirected_output_is_whole_in_any_code_page(words, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    with pytest.raises(SystemExit):
        sys.exit(main(words.split()))
    expected = capsys.readouterr().out
    with pytest.raises(UnicodeEncodeError):
        expected.encode("cp1252")
    assert command(*words.split()).splitlines() == expected.splitlines()


def test_hand_ins_are_marked_by_wildcard_with_their_names_whole(folder):
    state = shutil.copytree(RELEASED / "state", folder / "its state")
    for name in "b.json", "a 1.json":
        shutil.copy(RELEASED / "hand-in.json", folder / name)
    _, *rows = command("lessons", "mark", folder / "*.json", EVOLOOM_STATE=str(state)).splitlines()
    assert rows == ["Student Ł,4c2554991c8f3bb3,mine,3,1,0,True,2,"] * 2


def test_wildcards_name_data_files_in_order(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    for name in "b.nwk", "a [1].nwk", "c.txt":
        Path(name).touch()
    given = parse(["run", "reconciliation", "--data", "*.nwk", "--data", "?.txt", "a [1].*"])
    assert getattr(given, "set:data") == ["a [1].nwk", "b.nwk", "c.txt", "a [1].nwk"]
    assert main(["run", "ks-mixture", "--data", "*.tsv"]) == 2
    assert "*.tsv" in capsys.readouterr().err


def test_a_run_reads_and_writes_paths_with_spaces(folder):
    (data := folder / "my counts.csv").write_text("gene,Dn,Ds,Pn,Ps\r\nŁ β,9,10,1,20\r\n", "utf-8")
    command("run", "mcdonald-kreitman", "--data", data, "--out", "run 1", folder=folder)
    record = json.loads((folder / "run 1/result.json").read_bytes())
    assert record["summary"]["alpha"] == pytest.approx(1 - (10 * 1) / (9 * 20))
    assert any("Ł β" in path.read_text("utf-8") for path in folder.glob("run 1/*.csv"))


@pytest.mark.skipif(os.cpu_count() == 1, reason="it needs two cores")
def test_jobs_are_spawned_processes_with_one_thread_of_blas(folder):
    (folder / "my models.py").write_text(MODELS, "utf-8")
    words = ["--models", "my models.py", "run", "places", "--json", "--model-jobs", "4", "--jobs"]
    alone, shared = (json.loads(command(*words, n, folder=folder))["summary"] for n in "12")
    assert alone == {"processes": 1, "threads": 1}
    assert shared["processes"] > 1 and shared["threads"] == 1


def test_a_bootstrap_gives_the_same_tree_on_any_cores_and_on_a_cluster(capsys):
    def printed(words):
        assert main(words.split()) == 0
        return capsys.readouterr()

    run = "run likelihood-tree --taxa 6 --sites 60 --bootstraps 12"
    alone = printed(f"{run} --jobs 1")
    assert printed(f"{run} --jobs 2") == alone
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **local) as cluster:
        there = f"--scheduler {cluster.scheduler_address}"
        assert printed(f"{run} {there}") == alone
        assert "no work for a cluster" in printed(f"run expression-cost {there}").err
    assert main(["run", "drift", "--jobs", "0"]) == 2


@contextmanager
def working(python=sys.executable, holds_gil=False):
    """A server and its busy worker, which has to end with the block."""
    words = [sys.executable, "-c", SERVER, python, str(holds_gil)]
    with psutil.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        worker = psutil.Process(int(server.stdout.readline()))
        try:
            yield server
            deadline = time.monotonic() + WAIT
            while runs(worker) and time.monotonic() < deadline:
                time.sleep(0.05)
            assert not runs(worker)
        finally:
            for process in filter(runs, (worker, server)):
                process.kill()


def runs(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@posix
def test_a_worker_behind_a_redirector_ends_when_the_server_is_killed(folder):
    redirector = folder / "python"  # like a Windows venv's, it stays as the worker's parent
    redirector.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit\n', "utf-8")
    redirector.chmod(0o755)
    with working(redirector) as server:
        server.kill()


@posix
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_stopping_the_server_ends_a_worker_that_holds_the_gil(stop):
    with working(holds_gil=True) as server:
        server.send_signal(stop)
