import math

import numpy as np
import pytest
from report_pages import toy_job

from smac_racing import InputError, Outcome, Status
from smac_racing.aclib.pcs import parse_pcs
from smac_racing.analysis import importance, observations
from smac_racing.analysis.trend import Trend

CUBE = parse_pcs("\n".join(f"{name} real [0, 1] [0.9]" for name in "abcdef"), "cube.pcs")


def sample(space, count):
    return [space.decode(vector) for vector in space.sample(np.random.default_rng(1), count)]


def assert_shares(found, main, pairs=None):
    assert found.fanova == pytest.approx(dict.fromkeys(found.fanova, 0.0) | main, abs=0.05)
    shares = {"".join(sorted(pair[:2])): pair[2] for pair in found.pairs}
    assert shares == pytest.approx(dict.fromkeys(shares, 0.0) | (pairs or {}), abs=0.05)


def test_an_additive_function():
    configs = sample(CUBE, 1000)
    costs = [3 * c["a"] + 2 * c["b"] + c["c"] - 10 for c in configs]
    found = importance.of_table(configs, costs, space=CUBE, target=dict.fromkeys("abcdef", 0.1))
    assert_shares(found, {"a": 9 / 14, "b": 4 / 14, "c": 1 / 14})
    assert [each.name for each in found.forward_selection] == ["a", "b", "c"]
    assert [list(step.changes) for step in found.ablation.steps[:3]] == [["a"], ["b"], ["c"]]
    assert found.ablation.essential == {"a": 0.1, "b": 0.1, "c": 0.1}
    curve = found.marginals["a"]
    assert curve.costs == pytest.approx([3 * a + 1.5 - 10 for a in curve.values], abs=0.2)
    assert found.accuracy.doubt is None and found.accuracy.r2 > 0.9


def test_the_trend_of_choices_numbers_and_inactive_parameters():
    lines = (
        "x real [0, 1] [0.5]",
        "kind categorical {a, b, c} [a]",
        "y real [0, 1] [0.5]",
        "mode categorical {on, off} [on]",
        "y | kind == a",
        "mode | kind == b",
    )
    space = parse_pcs("\n".join(lines), "mixed.pcs")

    def cost(config):
        steps = 2 * (config["kind"] == "c") + {"on": 1, "off": -1}.get(config.get("mode"), 0)
        return 4 * config["x"] ** 2 - 3 * config.get("y", 0.5) + steps

    configs = sample(space, 20_000)  # more than it evaluates at once
    costs = np.array(list(map(cost, configs)))
    plain = {"capped": None, "features": {}, "log": False, "failure": math.inf}
    data = observations.of_table(configs[:500], costs[:500], space, **plain)
    trend = Trend(data, data.costs, np.ones(500, dtype=bool), 1.0)
    totals = trend.appended(np.array(list(map(space.encode, configs))))[:, -1]
    assert np.ptp(totals - costs) < 0.1


def test_an_interaction():
    """Of a product of two uniform numbers, each explains 3/7 and the pair 1/7."""
    configs = sample(CUBE, 1000)
    found = importance.of_table(configs, [c["b"] * c["e"] for c in configs])
    assert_shares(found, {"b": 3 / 7, "e": 3 / 7}, {"be": 1 / 7})


def test_ishigami():
    configs = sample(CUBE, 5000)
    a, b, c = (np.array([[each[name] for each in configs] for name in "abc"]) - 0.5) * 2 * np.pi
    found = importance.of_table(configs, np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2)
    assert_shares(found, {"a": 0.3139, "b": 0.4424}, {"ac": 0.2437})


def test_a_child_is_not_credited_with_its_parent():
    """On adds 1 and its child's +-1: variances of 1/4, 1/4 and, for the pair, 1/4."""
    pcs = "p {on, off} [on]\nc {up, down} [up]\nidle [0, 1] [0]\nc | p in {on}\nidle | p in {on}"
    space = parse_pcs(pcs, "tree.pcs")
    configs = sample(space, 400)
    costs = [{"up": 2, "down": 0, None: 0}[each.get("c")] for each in configs]
    found = importance.of_table(configs, costs, space=space)
    assert_shares(found, {"p": 1 / 3, "c": 1 / 3}, {"cp": 1 / 3})
    assert found.marginals["c"].costs == pytest.approx([2, 0], abs=0.05)


def test_the_part_that_beats_the_default_has_its_own_leader():
    space = parse_pcs("trap [0, 1] [0.1]\nfine [0, 1] [0.9]", "trap.pcs")
    configs = sample(space, 600)
    costs = [100 * (each["trap"] > 0.9) + each["fine"] for each in configs]
    found = importance.of_table(configs, costs, space=space)
    assert found.fanova["trap"] > 0.95
    assert found.better_share == pytest.approx(0.81, abs=0.05)
    assert next(iter(found.better_than_default.main)) == "fine"


def test_hard_instances_do_not_blame_the_parameter_that_met_them():
    configs, hardness = sample(CUBE, 400), np.linspace(0, 8, 20)
    costs = np.exp(np.array([each["a"] for each in configs])[:, None] + hardness)
    for row, each in zip(costs, configs, strict=True):
        row[np.abs(np.arange(20) - 19 * each["b"]) > 3] = np.nan
    features = {"noise": np.random.default_rng(0).random(20), "size": hardness**2}
    found = importance.of_table(configs, costs, log=True, features=features)
    assert_shares(found, {"a": 1.0})
    assert [(each.name, each.kind) for each in found.forward_selection[:2]] == [
        ("size", "feature"),
        ("a", "parameter"),
    ]


def test_a_low_cap_does_not_look_like_a_low_cost():
    """Runs with a high `b` were often stopped early, though `b` changes nothing."""
    configs = sample(CUBE, 1000)
    costs = np.exp([2 * each["a"] for each in configs])
    capped = np.array([each["b"] > 0.5 and each["c"] > 0.4 for each in configs])
    capped &= np.arange(1000) % 4 > 0
    bounds = np.where(capped, costs / 4, costs)
    assert importance.of_table(configs, bounds, log=True).fanova["b"] > 0.1
    assert importance.of_table(configs, bounds, log=True, capped=capped).fanova["b"] < 0.05


def test_noise_is_not_trusted():
    found = importance.of_table(sample(CUBE, 300), np.random.default_rng(2).random(300))
    assert found.accuracy.concordance == pytest.approx(0.5, abs=0.08)
    assert "guessing" in found.accuracy.doubt


def test_a_failure_without_a_price_is_the_worst_cost():
    configs = sample(CUBE, 300)
    found = importance.of_table(configs, [math.inf if c["d"] > 0.7 else c["a"] for c in configs])
    assert list(found.fanova)[:2] == ["d", "a"]


def test_an_ablation_that_would_take_too_long_is_left_out():
    space = parse_pcs("\n".join(f"p{n} [0, 1] [0.5]" for n in range(201)), "wide.pcs")
    configs = sample(space, 3)
    found = importance.of_table(configs, [1, 2, 3], space=space, target=configs[0])
    assert found.ablation is None and len(found.fanova) == 201


class Planted:
    def run(self, config, instance, seed, cutoff):
        seconds = int(instance.rpartition("-")[2]) * math.exp(2 * config["a"] + config["d"]) / 200
        return Outcome(Status.SOLVED if seconds < cutoff else Status.TIMEOUT, min(seconds, cutoff))


@pytest.mark.parametrize("configurator", ["smac", "roar"])
def test_a_job_with_adaptive_capping(tmp_path, configurator):
    toy_job(tmp_path, Planted(), space=CUBE, configurator=configurator, budget_runs=600, cutoff=10)
    found = importance.of_job(tmp_path)
    assert found.accuracy.capped_runs > 100
    assert_shares(found, {"a": 0.8, "d": 0.2})
    assert [each.name for each in found.forward_selection[:2]] == ["a", "d"]
    assert list(found.ablation.essential) == ["a", "d"]


@pytest.mark.parametrize(
    ("configs", "costs", "options", "cause"),
    [
        ([], [], {}, "no configuration"),
        ([{"a": 1}, {"a": 2}], [1], {}, "must have 2 rows"),
        ([{"a": 1}, {"a": 2}], [1, "slow"], {}, "no table of numbers"),
        ([{"a": 1}, {"b": 2}], [1, 2], {}, "no value for a"),
        ([{"a": 1}, {"a": 2}], [1, -2], {"log": True}, "negative"),
        ([{"a": 1}, {"a": 2}], [1, 2], {"target": {"a": 2}}, "needs a start"),
        ([{"a": 1}, {"a": 2}], [1, 2], {"features": {"f": [1, 2]}}, "feature f must have 1 rows"),
        ([{"a": 1}, {"a": 2}], [1, 2], {"space": CUBE}, "outside the range"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(configs, costs, options, cause):
    with pytest.raises(InputError, match=cause):
        importance.of_table(configs, costs, **options)
