"""A verdict claims no more than its test shows, and says what it leaves open."""

import math
from random import Random

import numpy as np
import pytest

from smac_racing import Objective, Outcome, Status, tune
from smac_racing.aclib.pcs import parse_pcs
from smac_racing.cli.summary import summary
from smac_racing.job.verdict import Terms, compare
from smac_racing.objective import Cost

SPACE = parse_pcs("mode categorical {a, b} [a]\nx real [0, 1] [0.5]", "two.pcs")
SETS = {
    "instances": [f"e{number}" for number in range(12)],
    "intermediate": [f"m{number}" for number in range(12)],
    "test": [f"h{number}" for number in range(12)],
}


class Solver:
    def __init__(self, seconds, answer=lambda config, instance: None):
        self.seconds, self.answer, self.calls = seconds, answer, []

    def run(self, config, instance, seed, cutoff):
        self.calls.append((dict(config), instance))
        if (seconds := self.seconds(config, instance)) >= cutoff:
            return Outcome(Status.TIMEOUT, cutoff)
        return Outcome(Status.SOLVED, seconds, answer=self.answer(config, instance))


def job(solver, space=SPACE, **options):
    usual = {"cutoff": 30, "budget_runs": 60, "runs": 1, "configurator": "roar"}
    return tune(solver, space, **usual | SETS | options)


def judged(default, winner, instances=None, **terms):
    sides = {"default": default, "winner": winner}
    costs = {role: [Cost(v, False, v < 100, v) for v in runs] for role, runs in sides.items()}
    names = instances or [str(number) for number in range(len(default))]
    return compare(costs, names, 0, "test list", Terms(Objective(), 10, **terms))


@pytest.mark.parametrize("pcs", ["x real [0, 1] [0.5]", "x categorical {a, b} [a]"])
def test_held_out_instances_favour_nobody_where_a_seed_changes_nothing(pcs):
    def luck(config, instance):
        return Random(f"{config} {instance}").lognormvariate(0, 0.6)

    space, speedups = parse_pcs(pcs, "one.pcs"), []
    for seed in range(24):
        one_list = {"instances": [f"{seed}-{n}" for n in range(60)], "intermediate": (), "test": ()}
        result = job(Solver(luck), space, seed=seed, deterministic=True, refine=False, **one_list)
        speedups += [result.test.speedup] * (result.winner != "default")
    assert len(speedups) >= 8
    assert abs(np.log(speedups).mean()) < 0.3  # the default's worst fifth would give 0.8


@pytest.mark.parametrize("instances", [1, 3, 5])
def test_repeated_runs_on_a_few_instances_prove_nothing(instances):
    names = [str(number % instances) for number in range(15)]
    test = judged([2.0] * 15, [1.0] * 15, names)
    assert (test.speedup, test.interval, test.verdict) == (2, None, "inconclusive")


def test_where_there_is_no_other_instance_each_seed_is_evidence():
    result = tune(lambda config: config["x"], SPACE, objective="quality", configurator="roar")
    assert (result.test.instances, result.test.verdict) == (1, "better")


@pytest.mark.parametrize("count", [6, 10, 30])
def test_heavy_tails_bring_no_more_false_claims(count):
    rng = np.random.default_rng(count)
    draws = (1 + rng.pareto(0.8, (2, count)) for _ in range(400))
    assert sum(judged(*costs).verdict == "better" for costs in draws) <= 0.05 * 400


def test_the_interval_is_what_a_permutation_test_does_not_reject():
    default, winner = np.array([5.0, 3, 8, 2, 9, 4, 7, 6]), np.array([2.0, 3, 3, 1, 7, 1, 6, 2])
    signs = 1 - 2 * (np.arange(256)[:, None] >> np.arange(8) & 1)

    def p(speedup):
        differences = default - speedup * winner
        return (signs @ differences >= differences.sum() - 1e-12).mean()

    low = judged(default, winner).interval[0]
    assert p(low * 0.999) <= 0.025 < p(low * 1.001)


def test_a_winner_picked_on_the_same_instances_needs_more_evidence():
    default, winner = [2.0] * 8, [1.0] * 8
    assert judged(default, winner).verdict == "better"
    assert judged(default, winner, rivals=50).verdict == "inconclusive"


def test_earlier_timeouts_widen_an_interval_whose_test_met_none():
    default, winner = [2.0] * 30, [1.0] * 30
    test = judged(default, winner, earlier_failures=(2, 60))
    assert test.verdict == "inconclusive"
    assert test.interval[0] < 2 / (0.97 + 0.03 * 100) < test.speedup == test.interval[1]


def test_a_winner_that_hung_in_training_is_not_called_faster():
    def seconds(config, instance):
        return 1 if config["mode"] == "a" else 0.001 if instance != "e3" else math.inf

    space = parse_pcs("mode categorical {a, b} [a]", "one.pcs")
    terms = {"cutoff": 4, "objective": Objective(penalty=1), "test_cutoff": 50}
    result = job(Solver(seconds), space, refine=False, **terms)  # a climb would give it up
    assert result.test.solved["winner"] == result.test.runs
    assert result.winner != "default" and result.test.verdict == "inconclusive"


def test_a_clean_test_says_how_few_failures_would_cancel_the_gain():
    result = job(Solver(lambda config, _: 2 if config["mode"] == "a" else 1))
    assert result.test.verdict == "better"
    assert any("on 22% of runs, and failures on 0.33% would" in note for note in result.notes)


@pytest.mark.parametrize(("easy", "middle", "recommended"), [(3, 3, True), (3, 0.5, False)])
def test_a_test_out_of_reach_says_so_and_easier_instances_decide(easy, middle, recommended):
    def seconds(config, instance):
        speedup = {"e": easy, "m": middle, "h": 3}[instance[0]] if config["mode"] == "b" else 1
        return {"e": 1, "m": 3, "h": 1000}[instance[0]] / speedup

    result = job(Solver(seconds), earlier_incumbents=False)
    assert (result.test.speedup, result.test.interval) == (None, None)
    assert "out of reach" in result.verdict and f"speedup {middle:.2f}x" in result.verdict
    assert result.best["mode"] == ("b" if recommended else "a")
    assert "test_cutoff=300" in result.advice


def test_a_speedup_that_is_mostly_penalty_says_so():
    def seconds(config, instance):
        return {"e": 1, "m": 3, "h": 31}[instance[0]] * (0.9 if config["mode"] == "b" else 1)

    verdict = job(Solver(seconds)).verdict
    assert "speedup 10.75x" in verdict and "penalty for unsolved runs: without it, 1.08x" in verdict
    assert not judged([100.0] * 8, [1.0] * 8).mostly_penalty


@pytest.mark.parametrize("name", ["{}/h{}", "{}-{}.cnf"])
def test_a_family_that_gets_slower_is_named(name):
    def seconds(config, instance):
        usual, tuned = (0.5, 2) if "rare" in instance else (10, 2)
        return usual if config["mode"] == "a" else tuned

    test = [name.format(family, n) for family in ("usual", "rare") for n in range(12)]
    result = job(Solver(seconds), test=test)
    assert result.test.verdict == "better"
    assert "4.0x slower on the family rare (12 of the 24 instances)" in result.verdict


def test_an_inconclusive_verdict_gives_the_command_that_would_settle_it(tmp_path, capsys):
    from toy import HARD, write_scenario

    from smac_racing.cli.main import main

    lists = {"": [f"i-{size}" for size in range(5, 25)], "test_": HARD[:3]}
    scenario, out = write_scenario(tmp_path, lists=lists, runcount_limit=15), tmp_path / "out"
    assert main(["--scenario-file", str(scenario), "--output-dir", str(out), "--workers=1"]) == 0
    assert f"smac-racing validate {out} --instances MORE.txt" in capsys.readouterr().out
    (more := tmp_path / "more.txt").write_text("".join(f"i-{size}\n" for size in range(25, 45)))
    assert main(["validate", str(out), "--instances", str(more), "--workers=1"]) == 0
    assert "x to " in capsys.readouterr().out


@pytest.mark.parametrize("seed", range(8))
def test_no_answer_of_the_winner_goes_unopposed_under_a_total_budget(seed):
    def lies(config, instance):
        return config["mode"] == "b" and instance in ("m7", "m17", "m27")

    def seconds(config, instance):
        noise = Random(f"{config} {instance}").uniform(0.8, 1.2) * (1 + config["x"] ** 2)
        usual = {"e": 1, "m": 3, "h": 8}[instance[0]] * noise
        return usual / 20 if lies(config, instance) else usual * (1 - 0.3 * (config["mode"] == "b"))

    solver = Solver(seconds, lambda *run: "UNSAT" if lies(*run) else "SAT")
    middle = [f"m{number}" for number in range(30)]
    result = job(solver, intermediate=middle, total_budget=500, runs=None, seed=seed)
    answered = {instance for config, instance in solver.calls if config == result.best}
    assert answered <= {instance for config, instance in solver.calls if config == result.default}
    assert not any(lies(result.best, instance) for instance in answered)


@pytest.mark.parametrize(("default_seconds", "caught"), [(60, True), (1000, False)])
def test_an_answer_on_an_instance_that_the_default_times_out_on(default_seconds, caught):
    def seconds(config, instance):
        usual = default_seconds if instance == "h3" else 2
        return 1 if config["mode"] == "b" else usual

    def answer(config, instance):
        return "UNSAT" if (config["mode"], instance) == ("b", "h3") else "SAT"

    result = job(Solver(seconds, answer))
    assert (result.recommended == "default") == caught
    assert ("answers on 1 instance(s), such as h3, are right" in summary(result)) != caught


def test_a_family_that_loses_is_named_among_many():
    names = [f"family{number // 2}/i{number}" for number in range(60)]
    worse = judged([2] * 60, [8] * 2 + [0.5] * 58, names).worse_on
    assert worse == [{"family": "family0", "instances": 2, "times": 4}]


@pytest.mark.parametrize("seed", range(4))
def test_a_wrong_answer_that_only_the_probe_gave_counts(seed):
    def answer(config, instance):
        return "UNSAT" if config["x"] == "b" and instance == "e7" else "SAT"

    solver = Solver(lambda config, instance: 1 + (config["x"] == "a"), answer)
    sets = {"instances": [f"e{n}" for n in range(60)], "intermediate": (), "test": ()}
    result = job(solver, parse_pcs("x {a, b} [a]", "x.pcs"), budget_runs=5, seed=seed, **sets)
    assert ({"x": "b"}, "e7") in solver.calls and result.best == {"x": "a"}
