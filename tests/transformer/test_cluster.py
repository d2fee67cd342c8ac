"""Fits on real Dask worker processes, which these tests start on loopback."""

import signal
import socket
import subprocess
import sys
import threading

import pytest
from distributed import Client, LocalCluster
from sklearn.linear_model import Ridge

from fetchfe import FetchError
from fetchfe._models import cluster
from fetchfe._models.workers import open_workers

LOOPBACK = "127.0.0.1"


def start_scheduler(**options):
    return LocalCluster(host=LOOPBACK, dashboard_address=f"{LOOPBACK}:0", **options)


class Farm:
    def __init__(self, client, folder):
        self.client, self.address, self._folder = client, client.scheduler.address, folder
        self.processes = []

    def staff(self, count):
        """Have exactly so many workers, reusing those that earlier tests left alive."""
        self.processes = [process for process in self.processes if process.poll() is None]
        while len(self.processes) > count:
            kill(self.processes.pop())
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address, "--no-nanny"]
        command += ["--nthreads", "1", "--host", LOOPBACK, "--local-directory", self._folder]
        command += ["--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
        while len(self.processes) < count:
            self.processes.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        self.client.wait_for_workers(count, timeout=120)
        return self.address

    def tasks_run(self):
        counts = self.client.run(lambda dask_worker: dask_worker.state.executed_count)
        return list(counts.values())


def kill(process):
    process.kill()
    process.wait()


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with (
        start_scheduler(n_workers=0) as scheduler,
        Client(scheduler, set_as_default=False) as client,
    ):
        farm = Farm(client, tmp_path_factory.mktemp("dask"))
        try:
            yield farm
        finally:
            for process in farm.processes:
                kill(process)


@pytest.mark.parametrize(
    "options",
    [{"model": "lightgbm", "cv": 3, "metric": "r2"}, {"model": None, "preset": "paper", "cv": 2}],
    ids=["default", "paper"],
)
def test_a_cluster_gives_the_plan_of_a_local_run(farm, searcher, raw_table, outcome, options):
    remote = searcher(scheduler=farm.staff(2), **options).fit(*raw_table)
    assert remote.formulas_
    assert outcome(remote) == outcome(searcher(**options).fit(*raw_table))
    assert min(farm.tasks_run()) > 0
    plugins = farm.client.run(lambda dask_worker: list(dask_worker.plugins))
    assert "fetchfe" not in str(plugins)


def test_a_workers_own_exception_surfaces(farm, searcher, ratio):
    with pytest.raises(ValueError, match="'alpha' parameter of Ridge"):
        searcher(model=Ridge(alpha=-1), scheduler=farm.staff(2)).fit(*ratio)


def test_a_worker_killed_midway_changes_nothing(farm, searcher, raw_table, outcome, monkeypatch):
    start = cluster.Cluster.start

    def freeze_then_kill(*arguments):
        """Frozen, the worker is still given a fold, which then dies with it."""
        farm.processes[0].send_signal(signal.SIGSTOP)
        threading.Timer(1.5, kill, [farm.processes[0]]).start()
        return start(*arguments)

    local = searcher(operators=["divide"]).fit(*raw_table)
    monkeypatch.setattr(cluster.Cluster, "start", freeze_then_kill)
    remote = searcher(operators=["divide"], scheduler=farm.staff(2)).fit(*raw_table)
    assert outcome(remote) == outcome(local)
    assert len(farm.tasks_run()) == 1


def test_losing_every_worker_is_an_error_and_no_hang(farm, monkeypatch):
    monkeypatch.setattr(cluster, "VACANT_SECONDS", 0.2)
    with open_workers(10, 1, farm.staff(1)) as workers:
        assert workers.map(divmod, [(3,), (4,)]) == [(3, 1), (2, 2)]
        kill(farm.processes[0])
        with pytest.raises(FetchError, match="lost all its workers"):
            workers.map(divmod, [(3,)])


def test_a_worker_that_joins_later_gets_the_context(farm):
    with open_workers(10, 1, farm.staff(1)) as workers:
        kill(farm.processes[0])
        farm.staff(1)
        assert workers.map(divmod, [(3,)]) == [(3, 1)]


def test_losing_the_scheduler_is_an_error_and_no_hang(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
    with (
        start_scheduler(n_workers=1, processes=False, protocol="tcp://") as scheduler,
        open_workers(10, 1, scheduler.scheduler_address) as workers,
    ):
        scheduler.close()
        with pytest.raises(FetchError, match="lost its scheduler"):
            workers.map(divmod, [(3,)])


def test_an_address_without_a_scheduler_is_named(searcher, ratio, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind((LOOPBACK, 0))
        address = f"tcp://{LOOPBACK}:{deaf.getsockname()[1]}"
        with pytest.raises(FetchError, match=f"No Dask scheduler with workers is at {address}"):
            searcher(scheduler=address).fit(*ratio)
