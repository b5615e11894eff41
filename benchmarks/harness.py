"""What the benchmarks share: CPU timing, peak memory, reference files and one report format."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil


def cpu_now():
    """CPU seconds used so far, finished child processes included."""
    children = psutil.Process().cpu_times()
    return time.process_time() + children.children_user + children.children_system


def cpu_seconds(work, repeats=3, warm=True):
    """The least CPU time of `repeats` calls, after one to load kernels and imports."""
    if warm:
        work()
    best = float("inf")
    for _ in range(repeats):
        start = cpu_now()
        work()
        best = min(best, cpu_now() - start)
    return best


def elapsed(work):
    """The seconds on the clock that one call takes."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def evoloom_command(*arguments):
    """What `evoloom` prints in a fresh process."""
    command = [sys.executable, "-m", "evoloom_app", *map(str, arguments)]
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, check=True
    ).stdout


def peak_megabytes(code):
    """Peak resident memory of a fresh Python process that runs `code` (Linux)."""
    peak = "print([l for l in open('/proc/self/status') if 'VmHWM' in l][0].split()[1])"
    run = subprocess.run(
        [sys.executable, "-c", f"{code}\n{peak}"], check=True, capture_output=True, text=True
    )
    return int(run.stdout.split()[-1]) / 1024


def data_file(relative):
    """A reference file below EVOLOOM_DATA, or None with a line that says so."""
    path = Path(os.environ.get("EVOLOOM_DATA", "no-data"), relative)
    if path.exists():
        return path
    skip(relative, "not in the folder that EVOLOOM_DATA names")
    return None


def skip(task, reason):
    print(f"{task}: skipped, {reason}", flush=True)


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def verdict(met):
    return "met" if met else "MISSED"


def compare(task, ours, peer_name, peer, target):
    """Report two times in seconds against the speed-up that is aimed for."""
    print(
        f"{task}: {duration(ours)}; {peer_name} {duration(peer)}; "
        f"{peer / ours:.3g}× (target {target:g}×, {verdict(peer / ours >= target)})",
        flush=True,
    )


def measure(task, amount, unit, at_most=None, digits=4):
    """Report one figure, against its ceiling if it has one."""
    target = "" if at_most is None else f" (at most {at_most:g}, {verdict(amount <= at_most)})"
    print(f"{task}: {amount:.{digits}g} {unit}{target}", flush=True)
