import threading
import time

import pytest

from evoloom.core.parallel import lots, parallel_map, using, within_task

on_any_cores = pytest.mark.parametrize("jobs", [1, 2])


def test_lots_cover_every_item_once():
    assert lots(5, 2.9) == [range(2), range(2, 4), range(4, 5)]
    assert lots(2, 0.1) == [range(1), range(1, 2)] and lots(0, 3) == []


def test_threads_begin_together():
    meeting = threading.Barrier(2, timeout=30)  # which one task at a time would never pass
    with using(jobs=2):
        assert sorted(parallel_map(lambda _: meeting.wait(), range(2), threads=True)) == [0, 1]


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
    assert all(
        done == sorted(done, reverse=True) and len(done) == 4 * share for share, _, done in heard
    )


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
