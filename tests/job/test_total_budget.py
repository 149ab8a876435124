"""A total budget is kept, is spent, and does not bind a later and larger one."""

import math
from dataclasses import replace
from random import Random

import pytest
from toy import EASY, HARD, INTERMEDIATE, Toy, runtime, space

from smac_racing import Objective, Outcome, Status, tune
from smac_racing.job.plan import Plan
from smac_racing.store.folder import Store

SETS = {"instances": EASY, "intermediate": INTERMEDIATE, "test": HARD}


def job(target, **options):
    return tune(target, space(), **SETS | {"cutoff": 2, "configurator": "roar"} | options)


def spent(result):
    return sum(result.cpu_seconds.values()) - result.cpu_seconds["test"]


class Unsolvable:
    def __init__(self, share):
        self.share, self.seconds = share, 0.0

    def run(self, config, instance, seed, cutoff):
        outcome = Outcome(Status.SOLVED, 0.1 + runtime(config, instance, seed))
        if outcome.runtime >= cutoff or Random(instance).random() < self.share:
            outcome = Outcome(Status.TIMEOUT, cutoff)
        self.seconds += outcome.runtime * (instance not in HARD)
        return outcome


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("share", [0, 0.25])
@pytest.mark.parametrize("validation", ["te-cri", "te-pri", "ti-si", True])
@pytest.mark.parametrize("intermediate", [INTERMEDIATE, ()])
def test_it_is_kept_and_spent(intermediate, validation, share, seed):
    target, lists = Unsolvable(share), {"intermediate": intermediate}
    result = job(target, total_budget=100, cutoff=30, validation=validation, seed=seed, **lists)
    assert max(spent(result), target.seconds - 3 * 2.5) <= 105  # less the control run's repeats
    assert spent(result) >= 95 or (share and any("unspent" in note for note in result.notes))


def test_runs_that_cannot_be_capped_keep_it_too():
    def anytime(config, instance, cutoff):
        return Outcome(Status.TIMEOUT, cutoff, quality=config["x"])

    result = job(anytime, objective="quality", cutoff=5, total_budget=600, budget_runs=3)
    assert 570 <= spent(result) <= 630


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("objective", ["runlength", "quality"])
def test_a_few_runs_that_take_a_long_cutoff_do_not_break_it(objective, seed):
    def mostly_quick(config, instance, cutoff):
        if Random(instance).random() < 0.15 or cutoff < 5:
            return Outcome(Status.TIMEOUT, cutoff, quality=2.0)
        return Outcome(Status.SOLVED, 5, quality=config["x"], runlength=1 + config["x"])

    assert (
        spent(job(mostly_quick, objective=objective, cutoff=500, total_budget=3000, seed=seed))
        <= 3150
    )


def test_checking_many_crashes_for_an_outage_costs_little():
    class Fragile(Unsolvable):
        def run(self, config, *call):
            if config["style"] == "plain":
                return super().run(config, *call)
            self.seconds += 0.05
            return Outcome(Status.CRASHED, 0.05)

    job(target := Fragile(0), total_budget=100)
    assert target.seconds <= 105


def test_a_space_that_is_used_up_leaves_the_rest_and_says_so():
    from smac_racing.aclib.pcs import parse_pcs

    tiny, terms = parse_pcs("x {a, b} [a]", "x.pcs"), {"deterministic": True, "refine": False}
    result = tune(lambda config, instance: 1, tiny, EASY, cutoff=9, total_budget=900, **terms)
    assert any("unspent, since nothing is left to try" in note for note in result.notes)


class SlowToStart(Toy):
    startup = 0.22

    def run(self, *call):
        outcome = super().run(*call)
        return replace(outcome, cpu_seconds=outcome.runtime + self.startup + 1e-7 * len(self.calls))


def test_start_up_is_measured_rounded_stored_and_charged(tmp_path):
    target = SlowToStart()
    result = job(target, total_budget=60, output_dir=tmp_path)
    assert Store(tmp_path).job()["measured_startup_seconds"] == 0.2
    stated = job(Toy(), total_budget=60, objective=Objective(startup_seconds=0.2))
    assert result.cpu_seconds == stated.cpu_seconds
    assert job(SlowToStart(), total_budget=60, output_dir=tmp_path).stages == result.stages


@pytest.mark.parametrize(
    ("startup", "options"),
    [
        (0.001, {"total_budget": 60}),
        (0.22, {"total_budget": 60, "objective": Objective(startup_seconds=0)}),
        (0.22, {"budget_runs": 20}),
    ],
)
def test_start_up_that_does_not_matter_or_is_stated_is_not_measured(startup, options):
    (target := SlowToStart()).startup = startup
    assert job(target, **options).cpu_seconds == job(Toy(), **options).cpu_seconds


def test_a_larger_budget_times_more_instances_and_never_trains_on_the_held_out(tmp_path):
    names = [f"toy/{copy}-{size}" for size in range(5, 55) for copy in range(20)]
    lists, plans = {"instances": names, "intermediate": (), "test": ()}, []
    for total in (20, 21, 600, 20):
        job(Toy(), total_budget=total, output_dir=tmp_path, cutoff=10, **lists)
        plans.append(Plan.read(Store(tmp_path)))
    small, same, large, again = plans
    assert (small.easy, large.easy) == (same.easy, again.easy)
    assert len(large.runtimes) > 10 * len(small.runtimes)
    assert set(small.test) < set(large.test) and len(small.test) == 20
    runs = Store(tmp_path).records()
    trained = {run.instance for run in runs if run.scope not in ("calibrate", "test")}
    assert trained.isdisjoint(large.test)
    assert {*large.easy, *large.intermediate, *large.test} == set(names)
    assert math.isfinite(large.test_cutoff)
