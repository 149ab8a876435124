"""Set PARAMILS_RUBY to the folder of a copy of the original to run these tests on it too."""

import json
import math
import os

import paramils_stand_in
import psutil
import pytest
from toy_searches import SPACE, Toy, new_search

from smac_racing.aclib.pcs import parse_pcs
from smac_racing.errors import InputError, JobError
from smac_racing.runs import Outcome, Status
from smac_racing.space import Parameter, Space
from smac_racing.testing import check_configurator
from smac_racing_paramils import paramils_ruby
from smac_racing_paramils.ruby_files import write_inputs
from smac_racing_paramils.settings import read_search

ORIGINAL = os.environ.get("PARAMILS_RUBY")


@pytest.fixture(params=["stand-in", "original"] if ORIGINAL else ["stand-in"])
def options(request, tmp_path, monkeypatch):
    if request.param == "original":
        return {"paramils.path": ORIGINAL}
    return paramils_stand_in.install(tmp_path, monkeypatch)


def test_it_keeps_the_contract(options):
    check_configurator(paramils_ruby, options)


def test_ranges_are_tuned_in_a_folder_with_an_awkward_name(options, tmp_path):
    toy, folder = Toy(noise=0), tmp_path / "my run's $(output) é"
    for _ in range(2):  # the second is a replay in the same folder
        search = new_search(toy, runs=100, options=options, folder=folder)
        best = search.complete(paramils_ruby)[-1]
    assert toy.calls[:100] == toy.calls[100:]
    assert best.config["x"] > 0
    assert best.cost == pytest.approx(toy.mean(best.config), abs=0.01)
    assert search.trajectory[0].cost == 8
    (trajectory,) = folder.glob("paramils-ruby/out/*-traj_0.csv")
    assert f", {best.cost}, " in trajectory.read_text()
    working = [child.info["cwd"] for child in psutil.process_iter(["cwd"])]
    assert str(folder / "paramils-ruby") not in working


def test_the_users_text_reaches_only_the_target(options):
    values = ("a b", "c,d", "$(touch x)", "it's", "{#}")
    space = Space([Parameter("my option|x", "categorical", values, default="a b")])
    seen = set()

    class Target:
        def run(self, config, instance, seed, cutoff):
            seen.add(config["my option|x"])
            return Outcome(Status.SOLVED, 5 - values.index(config["my option|x"]))

    search = new_search(Target(), space, runs=math.inf, options=options, deterministic=True)
    assert search.complete(paramils_ruby)[-1].config == {"my option|x": "{#}"}
    assert seen == set(values)


def test_rules_that_ruby_cannot_hold_are_kept_by_us(options):
    space = """
    a categorical {0, 1} [0]
    b categorical {0, 1} [0]
    n integer [0, 3] [0]
    x real [0, 3] [0]
    n | a == 1 || b == 1
    {n=3, a=1}
    {x + b > 3}
    """
    toy = Toy()
    search = new_search(toy, space, runs=150, options=options)
    search.complete(paramils_ruby)
    configs = [json.loads(call[0]) for call in toy.calls]
    assert all(search.space.configuration(config) == config for config in configs)
    assert len(set(toy.calls)) == len(toy.calls) > 50


def test_the_pcs_file_holds_the_grid_and_the_rules_that_ruby_reads_alike(tmp_path):
    search = new_search(Toy(), SPACE + "{n=1, a=0}\nx | a != 0 && b in {1, 2} && b != 2")
    write_inputs(tmp_path, search, read_search(search)[0], [7, 8])
    assert (tmp_path / "grid.pcs").read_text().splitlines() == [
        "p0 {0, 1, 2, 3} [0]",
        "p1 {0, 1, 2, 3} [0]",
        "p2 {0, 1, 2} [0]",
        "p3 {0, 1, 2, 3, 4, 5, 6} [0]",
        "p4 {0, 1, 2, 3} [0]",
        "p4 | p2 in {1, 2}",
        "p3 | p0 in {1, 2, 3}",
        "p3 | p1 in {1}",
        "{p0=1, p1=1}",
    ]
    assert (tmp_path / "pairs.txt").read_text() == "7 0\n8 1\n"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("raise SystemExit('no such method')", "exit code 1:\nno such method"),
        ("1", "no trajectory"),
    ],
)
def test_a_broken_copy_stops_the_job_with_the_cause(script, message, tmp_path, monkeypatch):
    options = paramils_stand_in.install(tmp_path, monkeypatch, script)
    with pytest.raises(JobError, match=message):
        new_search(Toy(), options=options).complete(paramils_ruby)


def test_what_is_missing_is_named_before_any_run(tmp_path, monkeypatch):
    space = parse_pcs(SPACE, "x.pcs")
    with pytest.raises(InputError, match=r"--option paramils\.path=FOLDER"):
        paramils_ruby.prepare(space, {})
    with pytest.raises(InputError, match="no Ruby ParamILS here"):
        paramils_ruby.prepare(space, {"paramils.path": str(tmp_path)})
    options = paramils_stand_in.install(tmp_path, monkeypatch)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="needs the program ruby"):
        paramils_ruby.prepare(space, options)


def test_a_space_too_large_for_ruby_is_refused():
    space = Space(Parameter(f"p{n}", "categorical", "ab", default="a") for n in range(1001))
    with pytest.raises(InputError, match="more than 1,000 parameters"):
        paramils_ruby.prepare(space, {})
