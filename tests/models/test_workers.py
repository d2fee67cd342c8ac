import sys
import threading

import pytest
import sklearn.ensemble  # noqa: F401 (loads an OpenMP library)
from threadpoolctl import threadpool_info, threadpool_limits

from fetchfe import FetchError
from fetchfe._models.workers import open_workers


def pool_sizes(*_):
    return {pool["num_threads"] for pool in threadpool_info()}


def test_tasks_run_side_by_side_and_keep_their_order():
    second_done = threading.Event()

    def task(context, number):
        assert number == 2 or second_done.wait(30)
        second_done.set()
        return context * number

    with open_workers(10, 2, None) as workers:
        assert workers.map(task, [(1,), (2,), (3,)]) == [10, 20, 30]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_tasks_own_exception_surfaces(n_jobs):
    with pytest.raises(ZeroDivisionError), open_workers(1, n_jobs, None) as workers:
        workers.map(divmod, [(1,), (0,)])


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_libraries_get_one_thread_within_a_task_only(n_jobs):
    with threadpool_limits(2):
        before = pool_sizes()
        with open_workers(None, n_jobs, None) as workers:
            assert workers.map(pool_sizes, [(), ()]) == [{1}, {1}]
        assert pool_sizes() == before


def test_no_thread_outlives_the_work():
    with open_workers(None, 2, None) as workers:
        used = workers.local(lambda _: threading.current_thread(), range(4))
    for thread in used:
        thread.join(30)
        assert not thread.is_alive()


def test_without_dask_a_scheduler_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "fetchfe._models.cluster", raising=False)
    with pytest.raises(FetchError, match=r"fetchfe\[dask\]"), open_workers(None, 1, "unused"):
        pass
