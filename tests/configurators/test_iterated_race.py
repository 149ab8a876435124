import math
from functools import partial

import numpy as np
import pytest
from toy_searches import SPACE, Toy, new_search

from smac_racing.aclib.pcs import parse_pcs
from smac_racing.configurators.elitist import ElitistRule
from smac_racing.configurators.iterated_race import iterated_race
from smac_racing.configurators.narrowing import sample_around
from smac_racing.configurators.roar import roar
from smac_racing.errors import InputError
from smac_racing.objective import Objective
from smac_racing.race.loop import Race
from smac_racing.race.protocols import Validation
from smac_racing.race.replay import replay
from smac_racing.settings import Budget


def raced(costs, objective="runtime", **terms):
    costs = np.array(costs, dtype=float)
    validation = Validation(name="elitist", rule=partial(ElitistRule, **terms), alpha=0.05)
    difficulty = np.zeros(costs.shape[1])
    race = Race(validation, len(costs), difficulty, cutoff=100, objective=Objective(objective))
    return replay(race, costs)


def test_a_slow_newcomer_is_capped_near_the_elite():
    race = raced([[1] * 6, [90] * 6, [0.5] * 6], elites=1, required=3, keep=2)
    assert race.eliminated == {1: 1}
    assert race.winner == 2
    assert len(race.stages) == 3
    assert race.spent_seconds == pytest.approx(3 * 1.5 + 1.3, abs=0.01)


def test_an_elite_stays_until_the_newcomers_have_seen_its_pairs():
    race = raced([[3] * 12, [1] * 12, [2] * 12], "quality", elites=1, required=9, keep=1)
    assert race.eliminated == {2: 5, 0: 9}


def test_ranks_never_drop_the_lowest_mean():
    spiky = [99, *[1] * 11]
    race = raced([[2] * 12, spiky, spiky], "quality", elites=1, required=1, keep=1)
    assert race.winner == 0
    assert 0 not in race.eliminated


def test_samples_are_legal_and_narrow_as_the_budget_is_spent():
    lines = "".join(f"r{number} real [0, 1] [0.5]\n" for number in range(20))
    space, rng = parse_pcs(SPACE + lines, "x.pcs"), np.random.default_rng(0)
    elite = space.encode(space.default)
    early, late = (sample_around(space, elite[None], 500, spent, rng) for spent in (0, 1))
    assert space.allowed(early).all()
    assert np.array_equal(space.settle(early), early, equal_nan=True)
    assert 0 < np.nanmean(abs(late - elite)) < np.nanmean(abs(early - elite)) / 4


@pytest.mark.parametrize(("configurator", "factor"), [(iterated_race, 1.1), (roar, 1.7)])
def test_it_gets_near_the_optimum_and_never_pays_twice(configurator, factor):
    toy = Toy(noise=0.1)
    best = new_search(toy, runs=1500).complete(configurator)[-1]
    assert toy.mean(best.config) < factor * 8 * math.exp(-0.25 * 14)
    assert len(set(toy.calls)) == len(toy.calls)


def test_a_budget_that_ends_within_the_first_race_still_gives_its_leader():
    toy = Toy(noise=0)
    best = new_search(toy, runs=12).complete(iterated_race)[-1]
    assert toy.mean(best.config) < toy.mean({})


def test_a_wall_clock_budget_does_not_change_what_is_sampled():
    first, second = Toy(), Toy()
    for toy, waited in ((first, 0), (second, 500)):
        search = new_search(toy, budget=Budget(wall_seconds=1000, runs=300))

        def resumed(search, waited=waited):
            search.started -= waited
            iterated_race(search)

        search.complete(resumed)
    assert first.calls == second.calls


@pytest.mark.parametrize(
    ("configurator", "option"),
    [(iterated_race, "iterated-race.elites"), (iterated_race, "iterated-race.x"), (roar, "roar.x")],
)
def test_bad_options_are_refused(configurator, option):
    with pytest.raises(InputError, match=option):
        configurator.prepare(parse_pcs(SPACE, "x.pcs"), {option: "0"})
