import contextlib

import misbehaving
import pytest
import toy
from dask_processes import HOLD, Cluster, Scripted

from smac_racing.evaluation.evaluator import Evaluator
from smac_racing.execution.workers.cluster import Workers, open_pool
from smac_racing.execution.workers.pool import RunContext
from smac_racing.objective import Objective
from smac_racing.store.folder import Store


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("dask"))) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def no_process_outlives_its_test(shared_cluster, monkeypatch):
    misbehaving.mark(monkeypatch)
    yield
    shared_cluster.kill_workers()
    for process in misbehaving.marked():
        with contextlib.suppress(Exception):
            process.kill()


@pytest.fixture
def cluster(shared_cluster):
    """A scheduler with no workers yet."""
    return shared_cluster


@pytest.fixture
def client(cluster):
    from distributed import Client

    with Client(cluster.address, set_as_default=False) as client:
        assert misbehaving.wait_until(lambda: not client.nthreads())
        yield client


@pytest.fixture
def target(tmp_path):
    return Scripted(tmp_path)


@pytest.fixture
def open_evaluator(client, target, tmp_path):
    """Yields a runner and its pool, once that has so many slots."""

    @contextlib.contextmanager
    def open_evaluator(slots, target=target, cutoff=10.0, default_id=None, **options):
        context = RunContext(target, Store(tmp_path / "out"), default_id=default_id)
        workers = Workers(client=client, **{"cores_a_solver": 0, **options})
        with (
            open_pool(workers, context, lambda _: []) as pool,
            Evaluator(pool, "select", objective=Objective(), cutoff=cutoff) as evaluator,
        ):
            assert misbehaving.wait_until(lambda: pool.wait() or len(pool.slots()) >= slots)
            yield evaluator, pool

    return open_evaluator


def write_scenario(folder):
    lists = {"": toy.EASY[:6], "intermediate_": toy.INTERMEDIATE[:8], "test_": toy.HARD[:4]}
    keys = {"wrapper_grace": 600, "runcount_limit": 15, "deterministic": "true"}
    return toy.write_scenario(folder / "toy", extra=HOLD, lists=lists, **keys)


@pytest.fixture
def scenario(tmp_path):
    return write_scenario(tmp_path)


@pytest.fixture
def job(scenario):
    """The words of a command that runs the scenario."""
    return "--scenario-file", scenario, "--output-dir", scenario.parents[1] / "out"


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """The scenario's result with one worker and no dask."""
    folder = tmp_path_factory.mktemp("undisturbed")
    words = "--scenario-file", write_scenario(folder), "--output-dir", folder / "out"
    done = toy.run_command(*words, "--workers", 1)
    assert done.returncode == 0, done.stderr
    return toy.repeatable_result(folder / "out")
