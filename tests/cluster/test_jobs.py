"""Whole jobs, while their workers, scheduler and client die."""

import contextlib
import json
import signal

import psutil
import toy
from dask_processes import Cluster, Command, held, hold, listening, solvers
from misbehaving import marked, survivors, wait_until

from smac_racing.cli import status
from smac_racing.store.folder import Store

PHASES = "calibrate", "configure", "select", "test"


def test_workers_killed_and_added_in_each_phase(
    cluster, scenario, job, undisturbed, tmp_path, capsys
):
    for phase in PHASES:
        hold(scenario, phase, after_calls=30 if phase == "configure" else 0)
    command = Command(tmp_path, *job, "--scheduler", cluster.file, "--oversubscribe")
    command.until(lambda: "Waiting for workers" in command.output)
    status.main([str(tmp_path / "out")])
    assert "running.\nWaiting for workers" in capsys.readouterr().out

    cluster.add()
    cluster.add(threads=2)
    for phase, death in zip(
        PHASES, [signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGKILL], strict=True
    ):
        name, _ = held(command, scenario, phase)
        status.main([str(tmp_path / "out"), "--json"])
        assert json.loads(capsys.readouterr().out)["state"] == "running"
        cluster.kill(name, death)
        cluster.add()
    assert "lost a worker" in command.ends_with(0)
    assert not solvers()
    assert toy.repeatable_result(tmp_path / "out") == undisturbed
    # A configurator run went on from its last finished target run.
    runs = [record[:5] for record in Store(tmp_path / "out").records("configure")]
    assert len(runs) == len(set(runs))


def test_resume_after_the_client_and_the_scheduler_die(scenario, job, undisturbed, tmp_path):
    with contextlib.closing(Cluster(tmp_path)) as cluster:
        words = *job, "--scheduler", cluster.file
        cluster.add()
        hold(scenario, "configure", after_calls=20)
        hold(scenario, "select")
        command = Command(tmp_path, *words)
        held(command, scenario, "configure")
        command.process.kill()
        assert wait_until(lambda: not solvers())

        command = Command(tmp_path, *words)
        held(command, scenario, "select")
        cluster.scheduler.kill()
        assert "lost the dask scheduler" in command.ends_with(1)
        assert wait_until(lambda: not solvers())

        cluster.start_scheduler()
        cluster.add()
        Command(tmp_path, *words).ends_with(0)
    assert toy.repeatable_result(tmp_path / "out") == undisturbed

    # With nothing left to run, no cluster is needed.
    assert "scheduler" not in Command(tmp_path, *words).ends_with(0)


def test_local_workers_stay_on_loopback_and_are_replaced(scenario, job, undisturbed, tmp_path):
    hold(scenario, "configure")
    command = Command(tmp_path, *job, "--workers", 2, "--oversubscribe")
    _, solver = held(command, scenario, "configure")
    workers = psutil.Process(command.process.pid).children()
    assert len(workers) == 2
    command.until(lambda: all(listening([worker]) for worker in workers))
    assert set(listening([psutil.Process(command.process.pid), *workers])) == {"127.0.0.1"}

    next(worker for worker in workers if worker in solver.parents()).kill()
    command.ends_with(0)
    assert not survivors()
    assert toy.repeatable_result(tmp_path / "out") == undisturbed


def test_local_workers_die_with_their_client(scenario, job, tmp_path):
    hold(scenario, "calibrate")
    command = Command(tmp_path, *job, "--workers", 2, "--oversubscribe")
    held(command, scenario, "calibrate")
    command.process.kill()
    command.process.wait()
    assert wait_until(lambda: not marked())


def test_ctrl_c_while_waiting_or_running(cluster, scenario, job, tmp_path):
    for scheduler, sign in (
        (tmp_path / "later.json", "Waiting for a"),
        (cluster.address, "Connecting"),
    ):
        command = Command(tmp_path, *job, "--scheduler", scheduler)
        command.until(lambda command=command, sign=sign: sign in command.output)
        command.process.send_signal(signal.SIGINT)
        assert "repeat the command" in command.ends_with(130)

    cluster.add()
    hold(scenario, "calibrate")
    command = Command(tmp_path, *job, "--scheduler", cluster.address)
    held(command, scenario, "calibrate")
    command.process.send_signal(signal.SIGINT)
    command.ends_with(130)
    assert not solvers()
    assert all(worker.poll() is None for worker in cluster.workers.values())


def test_a_scheduler_with_tls_needs_dasks_settings(scenario, job, tmp_path):
    from distributed import Security

    made, key, cert = Security.temporary(), tmp_path / "key.pem", tmp_path / "cert.pem"
    key.write_text(made.tls_worker_key)
    cert.write_text(made.tls_worker_cert)
    flags = "--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key
    settings = {"CA_FILE": cert, "CLIENT__CERT": cert, "CLIENT__KEY": key}
    env = {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(path) for name, path in settings.items()}
    with contextlib.closing(Cluster(tmp_path, *flags)) as cluster:
        cluster.add(*flags, threads=3)
        words = *job, "--scheduler", cluster.address, "--oversubscribe"
        # Without `runs`, there is one for each slot.
        scenario.write_text(scenario.read_text().replace("runs = 2\n", ""))
        assert "TLS settings" in Command(tmp_path, *words).ends_with(2)
        Command(tmp_path, *words, env=env).ends_with(0)
    assert Store(tmp_path / "out").job()["runs"] == 3
