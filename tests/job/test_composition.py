"""Phases as parts: one calibration, several searches under their own costs, and one test."""

from functools import partial

import pytest
import toy

from smac_racing import Objective, Outcome, Status, tune
from smac_racing.evaluation.evaluator import Evaluator
from smac_racing.execution.workers.cluster import Workers
from smac_racing.execution.workers.pool import InlinePool, RunContext
from smac_racing.job.calibrate import calibrate
from smac_racing.job.configure import configure, gather_candidates, search_specs
from smac_racing.job.select import select
from smac_racing.job.state import open_job
from smac_racing.job.task import TuningTask
from smac_racing.job.test import run_test
from smac_racing.objective import OBJECTIVES, Cost
from smac_racing.problem import Problem
from smac_racing.race.protocols import TE_SI
from smac_racing.runs import Instance
from smac_racing.settings import Budget, Settings


def surcharge(style, request, cost):
    return cost._replace(value=cost.value + 100 * (request.config["style"] != style))


def test_an_adjustment_changes_the_cost_but_not_the_charge():
    def free(request, cost):
        return Cost(0.0, False, True, runtime=0.0)

    pool, objective = InlinePool(RunContext(toy.Toy())), Objective(startup_seconds=0.5)
    evaluator = Evaluator(pool, "select", objective=objective, cutoff=9, adjust=free)
    (cost,) = evaluator.costs([evaluator.request(toy.space().default, "i-50", 1)])
    runtime = toy.runtime(toy.space().default, "i-50", 1)
    assert (cost.value, cost.runtime) == (0, runtime)
    assert cost.charge == evaluator.spent_seconds == runtime + 0.5


@pytest.mark.parametrize("workers", [1, 2])
def test_searches_under_other_costs_and_instances_share_a_job(tmp_path, workers):
    easy, middle, hard = (
        tuple(map(Instance, names)) for names in (toy.EASY, toy.INTERMEDIATE, toy.HARD)
    )
    problem = Problem(space=toy.space(), training=easy, intermediate=middle, test=hard, cutoff=5)
    task, settings = TuningTask.of_python(toy.Toy(), problem), Settings(configurators=("roar",))
    with open_job(task, settings, tmp_path, Workers(count=workers), "run") as job:
        plan, found, charged = calibrate(job), [], 0
        for style, names in ("plain", toy.EASY[:4]), ("steady", toy.EASY[4:]):
            chosen = plan.sets["easy"]._replace(instances=names)
            terms = {"label": style, "adjust": partial(surcharge, style)}
            (search,) = configure(job, search_specs(job, chosen, 1, Budget(runs=80), **terms))
            assert search.trajectory[-1].config["style"] == style
            assert {run.instance for run in job.store.records(search.spec.scope)} <= set(names)
            found += gather_candidates(job, [search], earlier=False)
            charged += search.cpu_seconds
        assert job.cpu_seconds["configure"] == charged < 160 * 0.5
        plain = select(job, plan, TE_SI, found, None, adjust=partial(surcharge, "plain")).winner
        selection = select(job, plan, TE_SI, found, None)
        assert (plain.config["style"], selection.winner.config["style"]) == ("plain", "steady")
        assert run_test(job, plan, selection).verdict == "better"
        assert len(list(job.store.records("test"))) == 2 * len(toy.HARD)


def test_a_new_objective_is_one_class(tmp_path, monkeypatch):
    monkeypatch.setitem(OBJECTIVES, "shortfall", None)  # so that it is removed afterwards

    class Shortfall(Objective, name="shortfall"):
        label = "Shortfall"
        is_time, cappable, has_ratios, depends_on_cutoff = False, False, True, True

        def value(self, outcome, cap):
            return 10 - outcome.quality if outcome.status is Status.SOLVED else None

        def outcome_of(self, value):
            return Outcome(Status.SOLVED, 0.0, quality=value)

    terms = {"configurator": "roar", "budget_runs": 100, "output_dir": tmp_path}
    result = tune(lambda config: 9 - config["x"], toy.space(), objective="shortfall", **terms)
    assert result.best["x"] < 0.3
    assert result.test.default == pytest.approx(1.9)
    assert "Shortfall" in (tmp_path / "report.html").read_text()
