"""The search of `--configurator smac`. Its contract is tested with the other configurators'."""

import itertools
import math
import random
import subprocess
import sys

import numpy as np
import pytest

from smac_racing.aclib.pcs import parse_pcs
from smac_racing.configurators.intensification.doubling import DoublingIntensifier, intensify
from smac_racing.errors import InputError
from smac_racing.model.acquisition import expected_improvement
from smac_racing.model.challengers import RandomChallengers
from smac_racing.model.history import History
from smac_racing.model.surface import CostModel, principal_components
from smac_racing.objective import Objective
from smac_racing.runs import Instance, Outcome, Status
from smac_racing.search import Search
from smac_racing.settings import Budget
from smac_racing_smac3.configurator import smac

BOWL = parse_pcs("\n".join(f"x{n} [0, 1] [0.9]" for n in range(6)), "bowl.pcs")
TINY = parse_pcs("a {0,1,2} [0]\nb {0,1,2} [0]\nb | a in {1,2}\n{a=2, b=2}", "tiny.pcs")


def bowl(config, instance):
    return int(instance) * (0.02 + sum((value - 0.3) ** 2 for value in config.values()))


def search(space, cost, *, runs=300, instances=10, log=None, **fields):
    def run(config, instance, seed, cap):
        if log is not None:
            log.append((dict(config), instance, seed, cap))
        value = cost(config, instance)
        if value is None:
            return Outcome(Status.CRASHED, 0.0)
        timed = fields.get("objective", Objective()).cappable
        return Outcome(Status.SOLVED, value if timed else 0.1, value, value)

    names = [Instance(str(n + 1)) for n in range(instances)]
    fields = {"cutoff": 100, "initial": space.default} | fields
    return Search(space=space, instances=names, run=run, budget=Budget(runs=runs), **fields)


def final(*arguments, **fields):
    return search(*arguments, **fields).complete(smac)[-1].config


@pytest.mark.parametrize(
    ("name", "shift", "scale"),
    [("runtime", 0, 1), ("runlength", 0, 1e6), ("quality", -50, 1), ("quality", 1e6, 1e-3)],
)
def test_the_model_beats_random_search(name, shift, scale):
    def cost(config, instance):
        return None if config["x0"] < 0.1 else shift + scale * bowl(config, instance)

    def at_random(search):
        intensify(search, RandomChallengers(BOWL, np.random.default_rng(search.seed)))

    def reached(configurator):
        searches = [search(BOWL, cost, objective=Objective(name), seed=seed) for seed in range(3)]
        return sum(bowl(each.complete(configurator)[-1].config, 1) for each in searches)

    assert reached(smac) < 0.6 * reached(at_random)


@pytest.mark.parametrize("instances", [1, 5])
@pytest.mark.parametrize("name", ["runtime", "quality"])
def test_a_tiny_space_is_exhausted_and_its_true_optimum_found(name, instances):
    for seed in range(8):
        rng = random.Random(seed)
        configs = [{"a": "0"}] + [{"a": a, "b": b} for a in "12" for b in "012" if a + b != "22"]
        keys = itertools.product(map(str, configs), map(str, range(1, instances + 1)))
        table = {key: rng.uniform(1, 9) - 5 * (name == "quality") for key in keys}
        fields = {"objective": Objective(name), "deterministic": True, "instances": instances}
        done = search(TINY, lambda c, i, t=table: t[str(c), i], runs=500, seed=seed, **fields)
        totals = [sum(v for (c, _), v in table.items() if c == str(each)) for each in configs]
        assert done.complete(smac)[-1].config == configs[np.argmin(totals)]
        assert done.runs < 100


@pytest.mark.parametrize("cost", [lambda c, i: 0.0, lambda c, i: None, lambda c, i: 1e9])
def test_equal_costs_keep_the_start_and_waste_few_runs(cost):
    log, start = [], dict.fromkeys(BOWL.names, 0.5)
    assert final(BOWL, cost, runs=120, initial=start, log=log) == start == log[0][0]
    assert len({str(config) for config, *_ in log}) > 25


def test_capping_saves_time_and_changes_no_decision():
    def done(slack):
        each = search(BOWL, bowl, runs=math.inf, deterministic=True)
        vectors = iter(BOWL.sample(np.random.default_rng(0), 60))
        history = History()
        intensifier = DoublingIntensifier(each, history, lambda *_: next(vectors), slack=slack)
        intensifier.widen(10)
        incumbents = []
        with pytest.raises(StopIteration):
            while run := intensifier.ask():
                config, instance = (
                    BOWL.decode(history.vectors[run.config]),
                    history.pairs[run.pair][0],
                )
                cost = each.evaluate(config, str(instance + 1), 0, run.cap)
                intensifier.tell(run.config, run.pair, cost.value, cost.capped)
                incumbents.append(intensifier.incumbent)
        return list(dict.fromkeys(incumbents)), each.cpu_seconds

    (capped, less), (uncapped, more) = done(1.0), done(math.inf)
    assert capped == uncapped
    assert len(capped) > 2
    assert less < 0.8 * more


def test_a_thousand_parameters_under_deep_conditions_and_clauses():
    lines = [f"p{n} categorical {{on, off}} [on]" for n in range(8)]
    lines += [f"p{n} real [0, 1] [0.4]" for n in range(8, 1000)]
    lines += [f"p{n + 1} | p{n} == on" for n in range(8)] + ["{p20 + p21 > 1}"]
    space, log = parse_pcs("\n".join(lines), "wide.pcs"), []
    final(space, lambda c, i: 3 - c["p20"] - c["p21"], runs=40, log=log)
    assert all(space.configuration(config) == config for config, *_ in log)
    assert len({str(config) for config, *_ in log}) > 10


def test_the_model_is_not_misled_by_which_instances_a_configuration_met():
    space, history = parse_pcs("p {good, bad} [good]", "p.pcs"), History()
    good, bad = (history.number(np.array([choice])) for choice in (0.0, 1.0))
    for instance in range(12):
        history.remember(good, instance, 2.0**instance, False)
    for instance in range(4):
        history.remember(bad, instance, 3 * 2.0**instance, False)
    marginal = CostModel(space, None, 1e9, np.random.default_rng(0)).fit(history)
    predicted = np.exp(marginal.predict([[0.0], [1.0]]).mean(axis=1))
    assert predicted[0] == pytest.approx(4095 / 12, rel=0.05)
    assert predicted[1] > 1.5 * predicted[0]  # though its own runs average 11


def test_features_may_be_many_constant_or_missing():
    features = np.random.default_rng(0).random((30, 500))
    features[:, 0], features[3, 1], features[4, 2] = 7, np.nan, np.inf
    reduced = principal_components(features)
    assert reduced.shape == (30, 7)
    assert np.isfinite(reduced).all()
    assert principal_components(np.ones((1, 9))).shape == (1, 0)


def test_expected_improvement_matches_sampling():
    draws = np.random.default_rng(0).normal(1, 2, 400_000)
    wanted = np.maximum(0.5 - draws, 0).mean()
    assert expected_improvement(np.array([[-1.0, 3.0]]), 0.5) == pytest.approx(wanted, rel=0.01)


@pytest.mark.parametrize("option", ["slack=0.5", "random_share=2", "slak=2", "warm_start=nowhere"])
def test_bad_options_are_refused_before_any_run(option):
    name, value = option.split("=")
    with pytest.raises(InputError, match=f"{name}|nowhere"):
        smac.prepare(BOWL, {f"smac.{name}": value})


def test_a_warm_start_from_a_job(tmp_path):
    from smac_racing import tune

    def target(config, instance, cutoff):
        return bowl(config, instance)

    tune(target, BOWL, range(1, 21), cutoff=100, budget_runs=200, seed=0, output_dir=tmp_path)
    warm = final(BOWL, bowl, runs=8, options={"smac.warm_start": str(tmp_path)})
    assert bowl(warm, 1) < 0.5 * bowl(final(BOWL, bowl, runs=8), 1)


def test_the_configurator_does_not_import_smac3():
    code = "import sys, smac_racing_smac3.configurator; assert 'smac' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
