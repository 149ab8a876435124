import bz2
import gzip
import lzma
import math
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from misbehaving import SPACE, python, run, solver, wrapper

from smac_racing import InputError, JobError, Status
from smac_racing.aclib.solver import Solver
from smac_racing.execution.targets import command
from smac_racing.execution.targets.command import CommandTarget
from smac_racing.execution.targets.unpack import unpacked
from smac_racing.runs import Instance

pytestmark = pytest.mark.usefixtures("supervised")


@pytest.mark.parametrize(
    ("form", "cutoff", "expected"),
    [
        ("classic", 0.05, "$(x) y|SAT  3|0.05|2147483647|1|-mode|a"),
        ("classic", math.inf, "$(x) y|SAT  3|2147483647|2147483647|1|-mode|a"),
        ("aclib2", 30, "--instance|$(x) y|--cutoff|30|--seed|1|--config|-mode|a"),
    ],
)
def test_a_wrapper_is_called_in_its_form_with_no_shell(tmp_path, form, cutoff, expected):
    source = "note('call', '|'.join(sys.argv[1:])); result('SAT', 0.01)"
    target = wrapper(tmp_path, source, [Instance("$(x) y", "SAT  3")], call_form=form)
    outcome = run(target, cutoff, "$(x) y")
    assert (outcome.status, outcome.command, outcome.output) == (Status.SOLVED, None, None)
    assert (tmp_path / "call").read_text() == expected


def test_only_the_result_line_on_stdout_counts(tmp_path):
    assert run(wrapper(tmp_path, "result('SAT', 1); sys.exit(9)")).status is Status.SOLVED
    crash = run(wrapper(tmp_path, "sys.stdout = sys.stderr; result('SAT', 1)"))
    assert crash.status is Status.CRASHED
    assert "no result line" in crash.output


def test_a_template_reads_answers_and_numbers_from_the_output(tmp_path):
    source = "print('o 9\\r\\no 7\\r\\ns OPTIMUM 7\\r'); print('noise\\n' * 50000)"
    keys = {"quality_pattern": r"^o (\S+)$", "optimum_pattern": r"^s OPTIMUM (\S+)"}
    outcome = run(solver(tmp_path, source, **keys))
    assert (outcome.status, outcome.quality, outcome.answer) == (Status.SOLVED, 7, 7)


def test_an_anytime_solver_keeps_the_quality_that_it_reached(tmp_path):
    source = "signal.signal(15, lambda *_: (print('o 5'), sys.exit())); print('o 9'); burn()"
    outcome = run(solver(tmp_path, source, quality_pattern=r"^o (\S+)"), 0.15)
    assert (outcome.status, outcome.quality) == (Status.TIMEOUT, 5)


@pytest.mark.parametrize("keys", [{"retry_exit_codes": (75,)}, {"retry_pattern": "no licen[cs]e"}])
def test_try_again_later_is_never_scored(tmp_path, keys):
    source = """
if count("calls") < 3:
    result("CRASHED", 0); print("no licence", file=sys.stderr); sys.exit(75)
result("SAT", 2)
"""
    assert run(wrapper(tmp_path, source, **keys)).runtime == 2
    assert (tmp_path / "calls").read_text() == "xxx"


def test_endless_refusals_stop_the_job(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "PATIENCE_SECONDS", 0.02)
    outcome = run(solver(tmp_path, "sys.exit(75)", retry_exit_codes=(75,)))
    assert outcome.status is Status.ABORT
    assert "try again later" in outcome.output


def test_a_program_that_cannot_start_stops_the_job(tmp_path):
    target = solver(tmp_path, "", algo=("./solver", "{params}"), install_hint="Run make")
    assert run(target).status is Status.ABORT
    assert target.missing([])[0].endswith("Run make")
    (tmp_path / "solver").write_text("#!/bin/sh\n")
    assert "chmod +x" in target.missing([])[0]
    (tmp_path / "solver").chmod(0o755)
    assert target.missing([]) == []
    assert run(target).status is Status.SOLVED


@pytest.mark.parametrize(
    ("first_line", "cause"),
    [
        ("#!/bin/sh\r\n", "Windows line endings"),
        ("#!/no/such/python2\n", "cannot find /no/such/python2"),
        ("#!/usr/bin/env no-such-ruby\n", "cannot find no-such-ruby"),
    ],
)
def test_a_script_that_cannot_start_is_explained(tmp_path, first_line, cause):
    (tmp_path / "solver").write_text(first_line)
    (tmp_path / "solver").chmod(0o755)
    assert cause in solver(tmp_path, "", algo=("./solver", "{params}")).missing([])[0]


def test_a_missing_script_is_named_and_needs_no_first_line(tmp_path):
    target = solver(tmp_path, "", algo=("sh", "run.sh", "{params}"))
    assert "the script run.sh" in target.missing([])[0]
    (tmp_path / "run.sh").write_text("true\n")
    (tmp_path / "run.sh").chmod(0o755)
    assert target.missing([]) == []
    assert run(solver(tmp_path, "", algo=("./run.sh", "{params}"))).status is Status.SOLVED


def test_a_solver_that_gives_up_at_its_own_limit_has_timed_out(tmp_path):
    algo = (*python("time.sleep(float(sys.argv[1])); sys.exit(1)"), "{cutoff}", "{params}")
    assert run(solver(tmp_path, "", algo=algo), 0.3).status is Status.TIMEOUT
    assert run(solver(tmp_path, "time.sleep(0.3); sys.exit(1)"), 0.3).status is Status.CRASHED


def test_a_checker_can_read_a_solution_file_which_is_then_removed(tmp_path):
    algo = (
        *python("note(sys.argv[1], 'v 1'); note('path', sys.argv[1])"),
        "{solution}",
        "{params}",
    )
    checker = (*python("assert open(sys.argv[1]).read() == 'v 1'"), "{solution}")
    assert run(solver(tmp_path, "", algo=algo, checker=checker)).checked
    assert not Path((tmp_path / "path").read_text()).parent.exists()


def test_instances_are_missing_only_if_others_are_files(tmp_path):
    target = solver(tmp_path, "")
    assert target.missing(["a", "b"]) == []
    (tmp_path / "a").touch()
    assert "instance file b" in target.missing([Instance("a"), Instance("b")])[0]
    assert "execdir" in solver(tmp_path / "gone", "").missing([])[0]


def test_the_files_that_commands_name_are_listed(tmp_path):
    files = [tmp_path / name for name in ("wrapper.py", "x.ini", "check.sh")]
    for file in files:
        file.touch(0o755)
    algo = ("sh", "wrapper.py", "--options=x.ini", "absent", ".", "x" * 5000)
    keys = Solver(algo=algo, execdir=tmp_path, checker=("./check.sh", "{output}"))
    program, *named = CommandTarget(keys, SPACE, []).named_files()
    assert (program.name, named) == ("sh", files)


@pytest.mark.parametrize(
    ("checker", "status", "checked"),
    [
        ("assert [open(sys.argv[1]).read(), sys.argv[2]] == ['v 1\\n', 'SAT']", "solved", True),
        ("sys.exit('clause 3 is false')", "wrong", False),
        ("sys.exit(77)", "solved", False),
        ("raise KeyError", "crashed", False),
        ("sys.exit(2)", "crashed", False),
    ],
)
def test_a_checker_judges_the_solvers_output(tmp_path, checker, status, checked):
    keys = {"checker": (*python(checker), "{output}", "{answer}"), "sat_exit_codes": (10,)}
    outcome = run(solver(tmp_path, "print('v 1'); os.write(2, b'log'); sys.exit(10)", **keys))
    assert (outcome.status, outcome.checked) == (status, checked)
    assert (outcome.command is None) == (status == "solved")
    assert ("clause 3" in (outcome.output or "")) == (status == "wrong")


def test_a_checker_never_vouches_for_unsat_and_is_not_timed(tmp_path):
    keys = {"checker": python("burn(0.3)"), "unsat_exit_codes": (20,), "sat_exit_codes": (10,)}
    assert not run(solver(tmp_path, "sys.exit(20)", **keys)).checked
    outcome = run(solver(tmp_path, "sys.exit(10)", **keys))
    assert outcome.checked
    assert outcome.runtime < 0.3


@pytest.fixture
def cache(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    return lambda: sorted(file.name for file in (tmp_path / "tmp").glob("*/*/*"))


@pytest.mark.parametrize(("suffix", "library"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_instances_are_unpacked_once(tmp_path, cache, suffix, library):
    name = f"a b.cnf.{suffix}"
    (tmp_path / name).write_bytes(library.compress(b"p cnf"))
    source = "note('seen', '%s %d;' % (open(sys.argv[1]).read(), os.stat(sys.argv[1]).st_mtime_ns))"
    target = solver(tmp_path, source, unpack_instances=True)
    assert run(target, instance=name).status is run(target, instance=name).status is Status.SOLVED
    first, second, _ = (tmp_path / "seen").read_text().split(";")
    assert first == second
    assert first.startswith("p cnf")
    assert cache() == ["a b.cnf"]
    assert f" -dc < '{name}' > " in target.command_line(SPACE.default, name, 1, 9)
    untouched = CommandTarget(replace(target.solver, unpack_instances=False), SPACE, [])
    assert " -dc " not in untouched.command_line(SPACE.default, name, 1, 9)


def packed(folder, name, content):
    Path(folder, f"{name}.gz").write_bytes(gzip.compress(content))
    return Path(folder, f"{name}.gz")


def test_the_cache_is_bounded_but_keeps_what_is_in_use(tmp_path, cache):
    with unpacked(packed(tmp_path, "a", b"a" * 100), 250):
        for name in "bcd":
            with unpacked(packed(tmp_path, name, b"x" * 100), 250):
                pass
        assert cache() == ["a", "d"]


def test_a_changed_instance_is_unpacked_again(tmp_path, cache):
    for content in (b"old", b"newer"):
        with unpacked(packed(tmp_path, "a", content), 250) as copy:
            assert copy.read_bytes() == content


def test_bad_archives_are_named_and_leave_nothing(tmp_path, cache):
    large = packed(tmp_path, "large", bytes(10**7))
    with pytest.raises(InputError, match="unpack_cache_size"), unpacked(large, 2e6):
        pass
    large.write_bytes(large.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"large\.gz: cannot be unpacked"), unpacked(large, 1e9):
        pass
    assert cache() == []


def test_a_cache_that_others_can_write_is_refused(tmp_path, cache):
    with unpacked(packed(tmp_path, "a", b"a"), 9) as copy:
        copy.parent.parent.chmod(0o777)
    with pytest.raises(JobError, match="private"), unpacked(tmp_path / "a.gz", 9):
        pass
