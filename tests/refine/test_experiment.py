import math
import zlib
from itertools import count, cycle

import numpy as np
import pytest

from smac_racing import Outcome, Status
from smac_racing.aclib.pcs import parse_pcs
from smac_racing.objective import Objective
from smac_racing.refine.experiment import VARIANTS, Experiment
from smac_racing.refine.references import Source
from smac_racing.refine.regression import Block, Regression

SWITCHES = "".join(f"s{number} {{off, on}} [off]\n" for number in range(8))


def refined(
    pcs,
    slowdown,
    *,
    budget=300,
    noise=0.2,
    cutoff=50,
    objective=None,
    start=None,
    seed=1,
    easy="12",
    intermediate="68",
):
    """`slowdown(config, size)` is a log factor, or a status. An instance is its size."""
    space, objective, batches = parse_pcs(pcs, "test.pcs"), objective or Objective(), []

    def outcome(config, instance, seed, cap):
        assert space.configuration(config) == config
        assert 0 < cap <= cutoff
        factor = slowdown(config, int(instance))
        if isinstance(factor, Status):
            return Outcome(factor, 0.001)
        luck = np.random.default_rng(zlib.crc32(f"{config} {seed}".encode())).normal(0, noise)
        return Outcome(Status.SOLVED, 0.1 * int(instance) * math.exp(factor + luck))

    def evaluate(runs):
        batches.append(runs)
        return [objective.cost(outcome(*run), run.cap, cutoff) for run in runs]

    experiment = Experiment(
        space=space,
        start=space.configuration(start or {}),
        easy=Source(zip(cycle(easy), count()), cutoff),
        intermediate=Source(zip(cycle(intermediate), count()), cutoff),
        evaluate=evaluate,
        budget_seconds=budget,
        seed=seed,
    )
    return experiment.complete(), experiment, batches


def switched_on(config):
    return {name for name, value in config.items() if value == "on"}


@pytest.mark.parametrize("seed", range(3))
def test_effects_that_are_half_of_the_noise_are_all_found(seed):
    helpful = {"s0", "s1", "s2", "s3"}

    def slowdown(config, size):
        return sum(-0.1 if name in helpful else 0.1 for name in switched_on(config))

    found, experiment, _ = refined(SWITCHES, slowdown, seed=seed)
    assert switched_on(found["intermediate"]) == helpful
    assert 0.95 * 300 < experiment.spent_seconds <= 300


def test_a_choice_that_pays_only_with_size_is_told_from_one_that_pays_only_without():
    def slowdown(config, size):
        return {"plain": 0, "quick": 0.3, "thorough": -0.3}[config["way"]] * math.log(size / 3)

    found, *_ = refined("way {plain, quick, thorough} [plain]", slowdown, noise=0.1)
    assert [found[aim]["way"] for aim in ("easy", "intermediate")] == ["quick", "thorough"]


def test_the_last_proposal_follows_a_trend_past_the_intermediate_instances():
    def slowdown(config, size):
        return -0.25 * math.log(size / 12) * (config["s0"] == "on")

    found, *_ = refined("s0 {off, on} [off]", slowdown, noise=0.05)
    assert [found[aim]["s0"] for aim in ("intermediate", "hard")] == ["off", "on"]


def test_numbers_and_ordinals_move_to_their_optimum():
    pcs = "r real [0, 1] [0.9]\nn integer [1, 1000] [2] log\no ordinal {1, 2, 3, 4, 5} [1]\n"
    pcs += "fixed categorical {only} [only]\nsingle ordinal {a} [a]"

    def slowdown(config, size):
        return (
            3 * (config["r"] - 0.3) ** 2
            + 0.1 * math.log(config["n"] / 100) ** 2
            + 0.2 * abs(int(config["o"]) - 4)
        )

    best = refined(pcs, slowdown, budget=600)[0]["intermediate"]
    assert best["r"] == pytest.approx(1 / 3)
    assert 50 < best["n"] < 200
    assert best["o"] == "4"


def test_a_parent_is_judged_with_its_children():
    pcs = "engine {old, new} [old]\ntuned {no, yes} [no]\ntuned | engine in {old}"

    def slowdown(config, size):
        return -0.2 * (config["engine"] == "new") - 0.5 * (config.get("tuned") == "yes")

    assert refined(pcs, slowdown)[0]["intermediate"] == {"engine": "old", "tuned": "yes"}


def test_a_forbidden_pair_of_good_changes_is_neither_run_nor_proposed():
    def slowdown(config, size):
        return -0.6 * (config["s0"] == "on") - 0.2 * (config["s1"] == "on")

    found, *_ = refined("s0 {off, on} [off]\ns1 {off, on} [off]\n{s0=on, s1=on}", slowdown)
    assert switched_on(found["intermediate"]) == {"s0"}


@pytest.mark.parametrize("status", [Status.CRASHED, Status.WRONG])
@pytest.mark.parametrize("seed", range(3))
def test_a_fast_choice_that_sometimes_fails_is_given_up(status, seed):
    rng = np.random.default_rng(0)

    def slowdown(config, size):
        if config["s0"] == "on" and rng.random() < 0.1:
            return status
        return -0.7 * (config["s0"] == "on") - 0.2 * (config["s1"] == "on")

    found, *_ = refined(SWITCHES, slowdown, seed=seed)
    assert (found["intermediate"]["s0"], found["intermediate"]["s1"]) == ("off", "on")


@pytest.mark.parametrize("fault", [Status.CRASHED, Status.WRONG, 9])
@pytest.mark.parametrize("seed", range(3))
def test_a_fast_choice_that_fails_on_one_instance_is_given_up(fault, seed):
    def slowdown(config, size):
        if config["s0"] == "on" and size == 7:
            return fault
        return -0.1 * len(switched_on(config)) - 0.5 * (config["s0"] == "on")

    found, *_ = refined(SWITCHES, slowdown, intermediate="45678", cutoff=4, seed=seed, budget=400)
    assert {config["s0"] for config in found.values()} == {"off"}
    assert len(switched_on(found["intermediate"])) >= 6


@pytest.mark.parametrize("fault", [Status.WRONG, 9])
def test_a_fault_of_the_start_is_undone(fault):
    def slowdown(config, size):
        if config["s0"] == "on" and size == 7:
            return fault
        return -0.3 * len(switched_on(config))

    start = dict.fromkeys(("s0", "s1", "s2"), "on")
    found, *_ = refined(SWITCHES, slowdown, intermediate="45678", start=start, budget=400, cutoff=4)
    assert switched_on(found["intermediate"]) == {f"s{number}" for number in range(1, 8)}


def test_an_instance_that_nothing_solves_is_soon_left_out():
    def slowdown(config, size):
        return 9 if size == 1 else -0.3 * (config["s0"] == "on")

    found, experiment, batches = refined(SWITCHES, slowdown, cutoff=5, budget=60)
    assert sum(run.instance == "1" for runs in batches for run in runs) == 2
    assert found["intermediate"]["s0"] == "on"
    assert experiment.spent_seconds > 0.9 * 60


def test_crashes_that_have_no_cause_in_the_configuration_cost_no_good_choice():
    rng = np.random.default_rng(0)

    def slowdown(config, size):
        return Status.CRASHED if rng.random() < 0.05 else -0.3 * len(switched_on(config))

    assert len(switched_on(refined(SWITCHES, slowdown)[0]["intermediate"])) == 8


def test_intermediate_instances_out_of_reach_leave_the_budget_to_the_easy_ones():
    def slowdown(config, size):
        return 9 if size > 2 else -0.3 * (config["s0"] == "on")

    found, experiment, batches = refined(SWITCHES, slowdown, cutoff=3)
    assert found["intermediate"]["s0"] == "on"
    assert sum(run.cap for runs in batches for run in runs if int(run.instance) > 2) < 0.2 * 300
    assert experiment.spent_seconds > 0.95 * 300


@pytest.mark.parametrize("budget", [0, 0.01, 1, 7, 40])
@pytest.mark.parametrize("cutoff", [0.05, 5, math.inf])
def test_no_budget_is_exceeded(budget, cutoff):
    experiment = refined(SWITCHES, lambda *_: 0, budget=budget, noise=1, cutoff=cutoff)[1]
    assert experiment.spent_seconds <= budget


def test_start_up_is_charged():
    objective = Objective(startup_seconds=1.0)
    experiment = refined(SWITCHES, lambda *_: 0, objective=objective)[1]
    assert 0.9 * 300 < experiment.spent_seconds <= 300
    assert experiment.runs < 300


def test_a_clock_that_reports_zero_changes_nothing():
    found, *_ = refined(SWITCHES, lambda *_: -math.inf, budget=5)
    assert switched_on(found["intermediate"]) == set()


def test_a_space_with_one_configuration_costs_nothing():
    found, _, batches = refined("only {one} [one]", lambda *_: 0)
    assert (found["intermediate"], batches) == ({"only": "one"}, [])


def test_rounds_grow_so_that_many_workers_have_runs():
    _, experiment, batches = refined(SWITCHES, lambda *_: 0, budget=1500)
    assert experiment.runs > 4000
    assert len(batches) < 120


def test_the_regression_recovers_effects_growth_and_noise_from_capped_runs():
    space, rng = parse_pcs("a {x, y, z} [x]\nb {x, y} [x]", "test.pcs"), np.random.default_rng(0)
    model, blocks = Regression(space, space.defaults, rng), []
    for hardness in [0, 2] * 300:
        levels = rng.integers([3, 2], size=(1 + VARIANTS, 2)).astype(np.int8)
        logs = np.array([0, 0.5, -0.2])[levels[:, 0]] + (0.1 - 0.15 * hardness) * levels[:, 1]
        logs += rng.normal(0, 0.25, len(logs))
        capped = (logs > 0.5).tolist()
        logs = (hardness + np.minimum(logs, 0.5)).tolist()
        blocks.append(Block(hardness > 0, False, levels, logs, capped, [False] * len(logs)))
    for part in range(10):
        model.fit(blocks[60 * part : 60 * (part + 1)])
    a, b = model.effects
    assert a.mean(0.0) == pytest.approx([0, 0.5, -0.2], abs=0.04)
    assert [b.mean(0.0)[1], b.mean(2.0)[1]] == pytest.approx([0.1, -0.2], abs=0.04)
    assert model.noise == pytest.approx([0.25, 0.25], abs=0.02)
