"""A process that runs tasks and can be killed. Run as a module, this file is that process."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Hashable
from contextlib import suppress
from typing import IO, Any

import psutil

from evoloom import InputError, Output, using
from evoloom.core.errors import Setback
from evoloom.core.progress import Progress
from evoloom_app import limits
from evoloom_app.computing.one_thread import ONE_THREAD
from evoloom_app.computing.pickling import dumps
from evoloom_app.computing.tasks import Task

OUT_OF_MEMORY, OUT_OF_TIME = 71, 72
# In a Windows venv the parent of a worker is a redirector, so the server has to name itself.
SERVER_PID = "EVOLOOM_SERVER_PID"

_started: set["subprocess.Popen[bytes]"] = set()


def start_module(module: str, yields: bool, **options: Any) -> "subprocess.Popen[bytes]":
    """Run a module in a fresh interpreter. Unlike multiprocessing, this never reruns __main__.

    A process that `yields` gets the CPU only as the server leaves it free.
    """
    own = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), SERVER_PID: str(os.getpid())}
    if yields and sys.platform == "win32":  # from the start, so that the redirector hands it on
        options["creationflags"] = subprocess.BELOW_NORMAL_PRIORITY_CLASS
    command = [sys.executable, "-P", "-m", module]
    process = subprocess.Popen(command, env=os.environ | ONE_THREAD | own, **options)
    if yields and sys.platform != "win32":
        os.setpriority(os.PRIO_PROCESS, process.pid, 19)
    _started.difference_update([old for old in _started.copy() if old.poll() is not None])
    _started.add(process)
    return process


@atexit.register
def _kill_all() -> None:
    """A worker's own watchdog cannot act while a library holds the GIL."""
    for process in _started.copy():
        process.kill()


def end_workers_on_sigterm() -> None:
    """Python runs no exit handlers when `kill` or systemd stops it."""

    def end(number: int, frame: Any) -> None:
        _kill_all()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    signal.signal(signal.SIGTERM, end)


class Worker:
    def __init__(self, yields: bool = True) -> None:
        self._process: Any = start_module(
            __name__, yields, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._killed = False
        self._cpu_at_rest = 0.0
        self.seconds = 0.0  # of CPU, for the last task that it finished
        self.born = time.monotonic()
        self.models: set[Hashable] = set()  # that it has run

    @property
    def alive(self) -> bool:
        return not self._killed and self._process.poll() is None

    def seconds_so_far(self) -> float:
        """The CPU time of the task at hand. On Windows a redirector's child does the work."""
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(self._process.pid)
            family = process, *process.children()
            return sum(sum(member.cpu_times()[:2]) for member in family) - self._cpu_at_rest
        return 0.0

    def kill(self) -> None:
        self._killed = True
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(OSError):
            self._process.communicate()

    def run(self, task: Task, progress: Progress) -> Output[Any]:
        try:
            _send(self._process.stdin, task)
            while (reply := pickle.load(self._process.stdout))[0] == "progress":
                _, fraction, message, partial = reply
                progress(fraction, message, partial and (lambda shown=partial: shown))
        except (EOFError, OSError, pickle.UnpicklingError):
            reasons = {
                OUT_OF_MEMORY: f"it needed more than {limits.JOB_MEGABYTES:,} MB",
                OUT_OF_TIME: f"it ran for more than {limits.JOB_SECONDS:,} s",
            }
            reason = reasons.get(self._process.wait(), "its process ended")
            raise Setback(
                f"The work was stopped: {reason}. Make it smaller, or use `evoloom run`."
            ) from None
        kind, outcome, self.seconds, self._cpu_at_rest = reply
        if kind == "error":
            raise outcome
        return outcome


def _send(pipe: IO[bytes], message: Any) -> None:
    pipe.write(dumps(message))
    pipe.flush()


class Watchdog(threading.Thread):
    """Ends this process past a limit or when its server has gone."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.deadline = float("inf")
        self._process = psutil.Process()
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the parent
        self.start()

    def run(self) -> None:
        with suppress(psutil.NoSuchProcess):
            server = psutil.Process(int(os.environ[SERVER_PID]))
            # Windows has no zombies, and `status` there walks every thread of the system.
            while server.is_running() and (psutil.WINDOWS or server.status() != "zombie"):
                if self._process.memory_info().rss > limits.JOB_MEGABYTES * 10**6:
                    os._exit(OUT_OF_MEMORY)
                if time.monotonic() > self.deadline:
                    os._exit(OUT_OF_TIME)
                time.sleep(0.1)
        os._exit(1)


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a model prints must not end up among the replies
    watchdog = Watchdog()
    reported = 0.0

    def progress(fraction: float, message: str = "", partial: Any = None) -> None:
        nonlocal reported
        if time.monotonic() > reported + 0.25:
            _send(replies, ("progress", fraction, message, partial and partial()))
            reported = time.monotonic()

    def finish(kind: str, outcome: Any, before: float) -> None:
        now = time.process_time()
        _send(replies, (kind, outcome, now - before, now))

    with suppress(EOFError, BrokenPipeError):
        while True:
            task = pickle.load(sys.stdin.buffer)
            watchdog.deadline = time.monotonic() + limits.JOB_SECONDS
            before = time.process_time()
            try:
                # Threads end with this process when it is killed; other processes would not.
                with using(jobs=limits.JOB_THREADS, processes=False):
                    finish("done", task(progress), before)
            except InputError as error:
                finish("error", error.detached(), before)
            except Exception:
                finish("error", RuntimeError(traceback.format_exc()), before)
            del task  # its inputs may be large, and the next may be long in coming
            watchdog.deadline = float("inf")


if __name__ == "__main__":
    _serve()
