import importlib.util
import time

import pytest

from missfit.errors import InputError, ServiceError
from missfit.search.workers import Workers


@pytest.fixture
def cluster(need):
    need(importlib.util.find_spec("distributed"), "Dask, the extra `cluster`")
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as local:
        yield local


def slowly(shared, number):
    from distributed import get_worker

    time.sleep(0.2)
    return shared + number, get_worker().address


def lose(cluster, workers):
    for worker in workers:
        cluster.sync(worker.close)


def test_the_work_goes_on_when_the_one_worker_that_keeps_the_data_is_lost_while_idle(cluster):
    with Workers(scheduler=cluster.scheduler_address).sharing(10) as pool:
        results = list(pool.map(slowly, [(number,) for number in range(8)]))
        assert len({address for _, address in results}) == 2
        while len(keepers := [worker for worker in cluster.workers.values() if worker.data]) > 1:
            time.sleep(0.1)  # until Dask has dropped the second copy
        lose(cluster, keepers)
        assert [total for total, _ in pool.map(slowly, [(1,), (2,)])] == [11, 12]


def test_a_cluster_that_stays_without_workers_gives_a_clear_error(cluster, monkeypatch):
    monkeypatch.setattr("missfit.search.workers.CONNECT_SECONDS", 2)
    monkeypatch.setattr("missfit.search.workers.WORKER_SECONDS", 1)
    with (
        pytest.raises(ServiceError, match="lost its workers"),
        Workers(scheduler=cluster.scheduler_address).sharing(10) as pool,
    ):
        lose(cluster, list(cluster.workers.values()))
        list(pool.map(slowly, [(1,)]))


def test_a_scheduler_address_with_a_password_is_refused(need):
    need(importlib.util.find_spec("distributed"), "Dask, the extra `cluster`")
    with (
        pytest.raises(InputError, match="no user or password"),
        Workers(scheduler="tcp://me:pw@127.0.0.1:1").sharing(0),
    ):
        pass
