"""Threads: order, nesting, failure and progress."""

import threading
import time

import pytest
from threadpoolctl import threadpool_info

from exprkit.core import progress
from exprkit.core.parallel import thread_count, thread_map


def test_results_keep_their_order():
    assert thread_map(lambda i: time.sleep((5 - i) / 500) or i, range(5), 3) == [0, 1, 2, 3, 4]


def test_inner_loops_and_blas_stay_on_the_workers_thread():
    def inner(_):
        blas = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
        same = set(thread_map(lambda _: threading.get_ident(), range(4), 4)) == {threading.get_ident()}
        return thread_count(8), blas <= {1}, same

    assert thread_map(inner, range(2), 2) == [(1, True, True)] * 2


def test_an_interrupt_stops_the_other_workers_inner_loops():
    started, done = threading.Event(), []

    def work(item):
        if item == 0:
            started.wait()
            raise KeyboardInterrupt
        thread_map(lambda i: (started.set(), time.sleep(0.01), done.append(i)), range(3000))

    with pytest.raises(KeyboardInterrupt):
        thread_map(work, range(2), 2)
    assert len(done) < 3000


def test_only_the_outermost_long_loop_shows_progress(capsys, monkeypatch):
    thread_map(abs, range(3), label="quick")
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    thread_map(lambda _: thread_map(abs, range(3), label="inner"), range(3), 2, label="outer")
    shown = capsys.readouterr()
    assert ("outer" in shown.err, "inner" in shown.err, "quick" in shown.err, shown.out) == (True, False, False, "")
