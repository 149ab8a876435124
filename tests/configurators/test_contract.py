"""Our plugins keep the contract, and the suite catches plugins that break it."""

import itertools
from dataclasses import replace

import pytest

from smac_racing import registry
from smac_racing.configurators.roar import roar
from smac_racing.race.protocols import TE_SI
from smac_racing.race.staged import StagedRule
from smac_racing.testing import ContractError, check_configurator, check_protocol, check_scenario


def ours(kind):
    points = registry.installed(kind).values()
    return [point.name for point in points if point.dist.name == "smac-racing"]


# The adapter needs a program to drive, and is checked with its own tests.
@pytest.mark.parametrize("name", [n for n in ours("configurators") if n != "paramils-ruby"])
def test_configurators(name):
    check_configurator(registry.configurator(name))


def test_basic_ils():
    options = {"paramils.approach": "basic", "paramils.max_runs": "8"}
    check_configurator(registry.configurator("paramils"), options)


@pytest.mark.parametrize("name", ours("protocols"))
def test_protocols(name):
    check_protocol(registry.validation(name))


# Writing lkh-tours takes LKH and minutes; tests/scenarios writes a smaller one.
@pytest.mark.parametrize("name", sorted({*ours("scenarios")} - {"lkh-tours"}))
def test_scenarios(name, tmp_path):
    # The other solvers may be absent; tests/scenarios runs those that are there.
    check_scenario(registry.scenario(name), tmp_path, run=name == "own-solver")


def unseeded(search, seeds=itertools.count()):  # noqa: B008 (state that outlives a call)
    search.seed = next(seeds)
    roar(search)


def ignoring_the_seed(search):
    search.seed = 0
    roar(search)


def silent(search):
    search.report = lambda config, cost: None
    roar(search)


def never_improving(search):
    search.report(search.initial, 1)
    for pair in search.pairs():
        search.evaluate(search.initial, *pair)


def giving_up(search):
    search.report(search.initial, search.evaluate(search.initial, *next(search.pairs())).value)


def running(**values):
    return lambda search: search.evaluate(search.initial | values, *next(search.pairs()))


@pytest.mark.parametrize(
    ("configurator", "rule"),
    [
        (unseeded, "resuming is replay"),
        (ignoring_the_seed, "another seed"),
        (silent, "must report an incumbent"),
        (never_improving, "must improve"),
        (giving_up, "must go on"),
        (running(interval=5), "exactly the active parameters"),
        (running(method="plain", effort="high"), "forbidden"),
        (lambda search: search.evaluate(search.initial, "test.cnf", 1), "no training instance"),
    ],
)
def test_a_faulty_configurator_is_caught(configurator, rule):
    with pytest.raises(ContractError, match=rule):
        check_configurator(configurator)


@pytest.mark.parametrize(
    ("judge", "rule"),
    [
        (lambda self, stage, leader: {leader: "too good"}, "must win"),
        (lambda self, stage, leader: {0: 0.01} if stage == 1 else {}, "reason in text"),
    ],
)
def test_a_faulty_protocol_is_caught(judge, rule):
    with pytest.raises(ContractError, match=rule):
        check_protocol(replace(TE_SI, rule=type("Faulty", (StagedRule,), {"judge": judge})))


@pytest.mark.parametrize(
    ("file", "text", "rule"),
    [
        ("where.txt", "{folder}", "in whatever folder"),
        ("scenario.txt", "paramfile = gone.pcs", "must be readable"),
        ("target_algorithms/solver/solver.py", "1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_faulty_scenario_is_caught(file, text, rule, tmp_path):
    def create(folder, *, size, seed):
        registry.scenario("own-solver")(folder, size=size, seed=seed)
        (folder / file).write_text(text.format(folder=folder))

    with pytest.raises(ContractError, match=rule):
        check_scenario(create, tmp_path)
