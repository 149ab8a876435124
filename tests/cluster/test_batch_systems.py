"""--cluster, against stand-in commands that really start workers."""

import math
import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import dask_jobqueue  # noqa: F401 (it adds its defaults to dask's configuration)
import misbehaving
import pytest
import toy
from dask_processes import Command, held, hold, listening
from misbehaving import marked, wait_until

from smac_racing import Status
from smac_racing.cli.main import main
from smac_racing.errors import InputError, JobError
from smac_racing.evaluation.evaluator import Evaluator
from smac_racing.execution.supervision import allocation
from smac_racing.execution.workers import batch_queue
from smac_racing.execution.workers.batch_listing import listed_jobs
from smac_racing.execution.workers.cluster import Workers, open_pool
from smac_racing.execution.workers.pool import RunContext
from smac_racing.execution.workers.schedulers import network_options
from smac_racing.objective import Objective
from smac_racing.store.folder import Store

TESTS = Path(__file__).parents[1]
SLURM = {
    "DASK_JOBQUEUE__SLURM__MEMORY": "2GB",
    "DASK_JOBQUEUE__SLURM__SCHEDULER_OPTIONS": "{'host': '127.0.0.1'}",
}


@pytest.fixture
def batch(tmp_path, monkeypatch):
    folder = tmp_path / "batch"
    folder.mkdir()
    slurm = "sbatch", "scancel", "srun", "squeue"
    for name in *slurm, "qsub", "qdel", "qstat", "bsub", "bkill", "bjobs":
        call = f'{sys.executable} -I -S {TESTS / "batch_stand_in.py"} {folder} {name} "$@"'
        (folder / name).write_text(f"#!/bin/sh\nexec {call}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(TESTS))
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    return folder


def commands(batch, name):
    lines = (batch / "commands.log").read_text().splitlines()
    return [line.partition(" ")[2] for line in lines if line.startswith(name)]


def run_once(system, target, folder, config=None, **settings):
    settings = {"memory": "2GB", "scheduler-options": {"host": "127.0.0.1"}, **settings}
    workers, context = Workers(batch_system=system, count=1), RunContext(target, Store(folder))
    with (
        dask.config.set({f"jobqueue.{system}.{key}": value for key, value in settings.items()}),
        open_pool(workers, context, lambda _: []) as pool,
    ):
        evaluator = Evaluator(pool, "select", objective=Objective(), cutoff=100)
        return evaluator.outcomes([evaluator.request(config or {"id": "x"}, "a", 1)])[0].status


def test_slurm_jobs_are_replaced_and_released(batch, scenario, job, undisturbed, tmp_path):
    # The second job starts late and is out of time at once. The first is ended during a run.
    (batch / "2.env").write_text(
        f"until [ -e {scenario.parent}/held-calibrate ]; do sleep 0.1; done\n"
        "export SLURM_JOB_ID=2 SLURM_JOB_END_TIME=$(date +%s)\n"
    )
    hold(scenario, "calibrate", after_calls=4)
    words = "--cluster", "slurm", "--workers", 2, "--oversubscribe"
    command = Command(tmp_path, *job, *words, env=SLURM)
    assert held(command, scenario, "calibrate")[0] == "1"
    assert set(listening(marked())) == {"127.0.0.1"}
    keys = list((tmp_path / "out").rglob("*.pem"))
    assert keys and all(key.stat().st_mode & 0o077 == 0 for key in keys)
    command.until(lambda: "2" in commands(batch, "scancel"))
    os.killpg(int((batch / "1.pid").read_text()), signal.SIGTERM)

    command.ends_with(0)
    assert toy.repeatable_result(tmp_path / "out") == undisturbed
    assert sorted(commands(batch, "scancel")) == ["1", "2", "3", "4"]
    assert " tls://127.0.0.1:" in (batch / "1.sh").read_text()
    assert wait_until(lambda: not marked()) and not any(key.exists() for key in keys)


def test_a_slurm_allocation_is_used(batch, scenario, job, undisturbed, tmp_path):
    env = SLURM | {"SLURM_JOB_CPUS_PER_NODE": "2,1(x2)"}
    words = "--cluster", "slurm", "--workers", 3, "--oversubscribe"
    Command(tmp_path, *job, *words, env=env).ends_with(0)
    assert toy.repeatable_result(tmp_path / "out") == undisturbed
    first, second = sorted(commands(batch, "srun"))
    assert "--relative=0 --cpus-per-task=2" in first and first.endswith(" 2")
    assert "--relative=1 --cpus-per-task=1" in second and second.endswith(" 1")
    assert not commands(batch, "sbatch") and wait_until(lambda: not marked())


@pytest.mark.parametrize(
    ("system", "line"), [("pbs", "#PBS -q"), ("sge", "#$ -q"), ("lsf", "#BSUB -q")]
)
def test_other_systems(batch, target, tmp_path, system, line):
    assert run_once(system, target, tmp_path / "my output", queue="long") is Status.SOLVED
    assert f"{line} long" in (batch / "1.sh").read_text()
    assert wait_until(lambda: not marked())


@pytest.mark.parametrize(
    ("system", "lister", "canceller"),
    [("slurm", "squeue", "scancel"), ("pbs", "qstat", "qdel"), ("lsf", "bjobs", "bkill")],
)
def test_a_job_that_is_cancelled_in_the_queue_is_replaced(
    batch, target, tmp_path, monkeypatch, caplog, system, lister, canceller
):
    monkeypatch.setattr(batch_queue, "LISTING_SECONDS", 0.1)
    monkeypatch.setenv("SQUEUE_PARTITION", "another")
    (batch / "1.env").write_text("sleep 600\n")
    (batch / "commands.log").touch()

    def cancel_it():
        wait_until(lambda: len(commands(batch, lister)) > 3)
        untouched = not (batch / "2.sh").exists()
        subprocess.run([batch / canceller, "1"], check=True)
        return untouched

    with ThreadPoolExecutor(1) as administrator:
        kept_while_listed = administrator.submit(cancel_it)
        assert run_once(system, target, tmp_path / "out") is Status.SOLVED
    assert kept_while_listed.result()
    assert "batch job 1 ended before its workers joined" in caplog.text
    assert sorted(path.name for path in batch.glob("*.sh")) == ["1.sh", "2.sh"]


@pytest.mark.parametrize(
    ("listing", "warns"),
    [
        ("echo 77", True),  # our jobs are routed elsewhere
        ("[ $(grep -c squeue $LOG) = 1 ] && echo 1", False),  # the controller goes down
        ("[ $(grep -c squeue $LOG) = 2 ] || echo 1", False),  # one list lacks the job
    ],
)
def test_a_queued_job_outlasts_a_faulty_list(
    batch, target, tmp_path, monkeypatch, caplog, listing, warns
):
    monkeypatch.setattr(batch_queue, "LISTING_SECONDS", 0.1)
    monkeypatch.setenv("LOG", str(batch / "commands.log"))
    (batch / "listing").write_text(listing)
    enough = f"[ $(grep -c squeue $LOG) -ge {2 if warns else 5} ]"
    (batch / "1.env").write_text(f"until {enough}; do sleep 0.1; done\n")
    assert run_once("slurm", target, tmp_path / "out") is Status.SOLVED
    assert len(commands(batch, "sbatch")) == 1
    assert ("squeue lists none of our jobs" in caplog.text) == warns


@pytest.mark.parametrize(
    ("system", "row", "obstacle"),
    [
        ("slurm", "7 PENDING Priority", ""),
        ("slurm", "7 PENDING QOSMaxJobsPerUserLimit", ""),
        ("slurm", "7 PENDING PartitionTimeLimit", "PartitionTimeLimit"),
        ("slurm", "7 PENDING QOSMaxWallDurationPerJobLimit", "QOSMaxWallDurationPerJobLimit"),
        ("slurm", "7 PENDING launch failed requeued held", "launch failed requeued held"),
        ("slurm", "7 PENDING JobHeldAdmin", "JobHeldAdmin"),
        ("sge", "  7 0.50000 dask-worke Eve qw 01/04/2027 12:00:00  1", ""),
        ("sge", "  7 0.50000 dask-worke Eve Eqw 01/04/2027 12:00:00  1", "Eqw"),
        ("pbs", "7.server H workq dask-work* -- 1 1 2gb 00:30 Q   --", ""),
        ("pbs", "7.server eve workq dask-work* -- 1 1 2gb 00:30 H   -- ", "H"),
        ("lsf", "7  eve  PEND  normal  host", ""),
        ("lsf", "7  eve  PSUSP  normal  host", "PSUSP"),
    ],
)
def test_a_listing_says_why_a_job_cannot_start(batch, system, row, obstacle):
    (batch / "listing").write_text(f"echo 'JOBID USER'; echo '{row}'")
    assert {job: why.partition(" (")[0] for job, why in listed_jobs(system).items()} == {
        "7": obstacle
    }


def test_a_job_that_cannot_start_is_replaced_and_then_stops_the_command(
    batch, target, tmp_path, monkeypatch
):
    monkeypatch.setattr(batch_queue, "LISTING_SECONDS", 0.1)
    (batch / "listing").write_text("seq -f '%g PENDING PartitionTimeLimit' 3")
    for number in (1, 2, 3):
        (batch / f"{number}.env").write_text("sleep 600\n")
    with pytest.raises(JobError, match="3 batch jobs in a row did not start: PartitionTimeLimit"):
        run_once("slurm", target, tmp_path / "out")
    assert sorted(commands(batch, "scancel")) == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("system", "settings", "lines"),
    [
        ("sge", {"cores": 16}, ["#$ -S /bin/bash", "#$ -pe smp 16"]),
        (
            "sge",
            {"cores": 4, "job-extra-directives": ["-pe mp 4"]},
            ["#$ -S /bin/bash", "#$ -pe mp 4"],
        ),
        ("lsf", {"walltime": "12:00:30"}, ["#BSUB -W 12:01"]),
        ("lsf", {"walltime": "00:30"}, ["#BSUB -W 00:30"]),
    ],
)
def test_a_jobs_header_asks_for_its_shape(
    batch, target, tmp_path, monkeypatch, system, settings, lines
):
    monkeypatch.setattr(batch_queue, "FAILED_STARTS", 1)
    with pytest.raises(JobError, match="ended before"):
        run_once(system, target, tmp_path / "out", python="false", interface="lo", **settings)
    script = (batch / "1.sh").read_text().splitlines()
    assert [line for line in script if re.match(r"#\$ -(S|pe) |#BSUB -W", line)] == lines


def test_a_batch_workers_solver_gets_none_of_dasks_own_settings(batch, tmp_path, monkeypatch):
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_", raising=False)
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    source = "assert {'MALLOC_TRIM_THRESHOLD_', 'PYTHONHASHSEED'}.isdisjoint(os.environ)"
    target = misbehaving.solver(tmp_path, source)
    assert (
        run_once("slurm", target, tmp_path / "out", config=misbehaving.SPACE.default)
        is Status.SOLVED
    )


def test_dasks_own_tls_settings_are_used(batch, target, tmp_path):
    from distributed import Security

    made, key, cert = Security.temporary(), tmp_path / "key.pem", tmp_path / "cert.pem"
    key.write_text(made.tls_worker_key)
    cert.write_text(made.tls_worker_cert)
    pair = {"key": str(key), "cert": str(cert)}
    tls = {"ca-file": str(cert), "client": pair, "scheduler": pair, "worker": pair}
    settings = {f"distributed.comm.tls.{name}": value for name, value in tls.items()}
    # The worker joins, and knows its time limit from the configuration alone.
    with dask.config.set(settings), pytest.raises(JobError, match=r"may need 13\d s.*more time"):
        run_once("pbs", target, tmp_path / "out", walltime="00:02:00")
    assert f"--tls-key {key}" in (batch / "1.sh").read_text()


def test_jobs_that_cannot_start_stop_the_command(batch, target, tmp_path):
    with pytest.raises(JobError, match=r"3 batch jobs in a row.*worker-logs"):
        run_once("slurm", target, tmp_path / "out", python="false")
    (batch / "refuse").touch()
    with pytest.raises(JobError, match=r"(?s)sbatch refused.*invalid partition"):
        run_once("slurm", target, tmp_path / "out")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"memory": None}, "jobqueue.slurm.memory"),
        ({"memory": "plenty"}, "jobqueue.slurm settings"),
        ({"walltime": "2h"}, "jobqueue.slurm.walltime"),
        ({"cores": "many"}, "jobqueue.slurm.cores"),
        ({"scheduler-options": {"interface": "none0"}}, "cannot start a scheduler"),
    ],
)
def test_bad_settings_are_named(batch, target, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        run_once("slurm", target, tmp_path / "out", **settings)


def test_bad_options_are_named(batch, job, tmp_path, capsys):
    (tmp_path / "other.json").write_text("{}")
    for words, message in [
        (["--cluster", "slurm"], "Add --workers N"),
        (["--workers", "0"], "at least 1"),
        (["--scheduler", tmp_path / "none" / "scheduler.json"], "no such folder"),
        (["--scheduler", tmp_path / "other.json"], "no scheduler file"),
    ]:
        assert main(list(map(str, [*job, *words]))) == 2
        assert message in capsys.readouterr().err


def test_a_scheduler_listens_at_one_address_only(monkeypatch, caplog):
    monkeypatch.setattr(socket, "gethostname", lambda: "localhost")
    assert network_options("slurm") == {"host": "127.0.0.1"}
    assert "jobqueue.slurm.interface" in caplog.text
    with dask.config.set({"jobqueue.slurm.interface": "lo"}):
        assert network_options("slurm") == {"interface": "lo"}


@pytest.mark.parametrize(
    ("system", "text", "seconds"),
    [
        ("slurm", "90", 5400),
        ("slurm", "9:58", 598),
        ("slurm", "12:00:01", 43201),
        ("slurm", "2-3", 183600),
        ("slurm", "1-00:30", 88200),
        ("slurm", "1-00:00:05", 86405),
        ("slurm", "UNLIMITED", math.inf),
        ("pbs", "90", 90),
        ("sge", "1:30:00", 5400),
        ("lsf", "00:30", 1800),
        ("lsf", "45", 2700),
    ],
)
def test_walltimes(system, text, seconds):
    assert allocation.walltime_seconds(system, text) == seconds


def test_what_slurm_granted(batch, monkeypatch):
    (batch / "squeue").write_text("#!/bin/sh\necho 1:00:00\n")
    (batch / "squeue").chmod(0o755)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert allocation.seconds_left() == 3600
    monkeypatch.setenv("SLURM_JOB_END_TIME", str(int(time.time()) + 10**6))
    assert allocation.seconds_left() == pytest.approx(10**6, rel=1e-3)
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    assert Workers(count=8).local_slots() == 1
