import pickle
import threading
import time

import numpy as np
import pytest

from evoloom.core.parallel import (
    MEGABYTES,
    Dealt,
    Parcel,
    lots,
    parallel_map,
    seeded_lots,
    using,
    within_task,
)

on_any_cores = pytest.mark.parametrize("jobs", [1, 2])


def test_lots_cover_every_item_once():
    assert lots(5, 2.9) == [range(2), range(2, 4), range(4, 5)]
    assert lots(2, 0.1) == [range(1), range(1, 2)] and lots(0, 3) == []


@on_any_cores
def test_dealt_tasks_are_made_in_order_and_not_before_they_are_wanted(jobs):
    rng, made = np.random.default_rng(1), []
    tasks = Dealt((made.append(n) or rng.random() for n in range(50)), 50)
    assert tasks[1] and made == [0, 1]
    with using(jobs=jobs):
        found = parallel_map(float, tasks, threads=True)
    assert found == np.random.default_rng(1).random(50).tolist()


def test_a_parcel_arrives_with_its_arrays_as_they_were():
    table = np.arange(6.0).reshape(2, 3)
    sent = [table, table.T, table[:, 1], table[:0], table > 2, table.astype(">i2"), np.array(["a"])]
    for one, other in zip(sent, pickle.loads(pickle.dumps(Parcel(sent))), strict=True):
        assert np.array_equal(one, other) and one.dtype == other.dtype and other.flags.writeable


def test_threads_begin_together():
    meeting = threading.Barrier(2, timeout=30)  # which one task at a time would never pass
    with using(jobs=2):
        assert sorted(parallel_map(lambda _: meeting.wait(), range(2), threads=True)) == [0, 1]


def test_without_processes_only_tasks_that_gain_from_threads_take_them():
    def threads_used(**options):
        return set(parallel_map(lambda _: threading.current_thread(), range(4), **options))

    with using(jobs=2, processes=False):
        assert threads_used() == {threading.current_thread()}
        assert threading.current_thread() not in threads_used(or_threads=True)


@on_any_cores
def test_partial_results_grow_in_order_and_are_told_in_the_calling_thread(jobs):
    heard = []

    def listen(fraction, message="", partial=None):
        assert threading.current_thread() is caller
        heard.extend([(fraction, message, partial())] if partial else [])

    caller = threading.current_thread()
    with using(jobs=jobs):
        parallel_map(abs, range(-4, 0), listen, threads=True, so_far=list, counting="tree")
    assert heard[-1] == (1.0, "tree 4 of 4", [4, 3, 2, 1])
    assert all(done == [4, 3, 2, 1][: len(done)] for _, _, done in heard)


def test_a_task_within_a_task_reports_its_share_of_the_whole():
    def outer(_):
        return parallel_map(within_task, [0.5, 0.5], within_task)

    heard = []
    with using(jobs=1):
        parallel_map(outer, range(2), lambda fraction, *_: heard.append(8 * fraction))
    assert heard == [1, 2, 3, 4, 4, 5, 6, 7, 8, 8]


def test_tasks_that_need_much_memory_take_turns():
    with using(jobs=2) as workers:
        assert parallel_map(abs, [-1, -2], threads=True, megabytes=MEGABYTES) == [1, 2]
    assert not workers.shared


def test_each_lot_has_its_own_stream_and_the_first_has_the_callers():
    rng = np.random.default_rng(1)
    sizes, rngs = zip(*seeded_lots(5, 2, rng), strict=True)
    assert sizes == (2, 2, 1) and rngs[0] is rng and len({one.random() for one in rngs}) == 3


@on_any_cores
def test_long_tasks_stop_midway_and_the_rest_never_start(jobs):
    begun, ended = [], []

    def task(item):
        begun.append(item)
        for step in range(3000):
            within_task(step / 3000)
            time.sleep(0.01)
        ended.append(item)

    def interrupt(fraction, message="", partial=None):
        if fraction > 0:
            raise KeyboardInterrupt

    threads = threading.active_count()
    with using(jobs=jobs), pytest.raises(KeyboardInterrupt):
        parallel_map(task, range(50), interrupt, threads=True)
    assert len(begun) <= 2 * jobs and not ended and threading.active_count() <= threads
