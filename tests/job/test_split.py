import math

from hypothesis import given, settings
from hypothesis import strategies as st

from smac_racing.job.split import family, shuffled, split


def times(values, folder="a"):
    return {f"{folder}/{number}": float(value) for number, value in enumerate(values)}


def test_the_papers_rule_is_used_where_enough_instances_meet_it():
    runtimes = times([0.5] * 15 + [1] * 15 + [2] * 10 + [4] * 25 + [20] * 10)
    sets = split(runtimes, budget_seconds=1000, hold_out=False)
    assert {runtimes[name] for name in sets.easy} == {0.5, 1}
    assert {runtimes[name] for name in sets.intermediate} == {4}


def test_otherwise_quantiles_divide_the_set():
    runtimes = times(range(1, 51))
    sets = split(runtimes, budget_seconds=1000, hold_out=True)
    groups = sets.easy, sets.intermediate, sets.held_out
    assert [[runtimes[name] for name in group] for group in groups] == [
        list(range(1, 25)),
        list(range(25, 41)),
        list(range(41, 51)),
    ]


def test_each_set_is_spread_over_families_of_unlike_difficulty():
    runtimes = times(range(1, 21), "small") | times(range(100, 140), "large")
    sets = split(runtimes, budget_seconds=1000, hold_out=True)
    for group in (sets.easy, sets.intermediate, sets.held_out):
        assert abs([family(name) for name in group].count("small") - len(group) / 3) <= 1


def test_instances_that_the_default_fails_on_are_never_easy():
    runtimes = times([*range(1, 11), *[math.inf] * 90])
    sets = split(runtimes, budget_seconds=1000, hold_out=False)
    assert all(runtimes[name] < math.inf for name in sets.easy)
    assert any(runtimes[name] < math.inf for name in sets.intermediate)
    assert len(sets.intermediate) == 20
    assert any("failed on 90 of 100" in reason for reason in sets.reasons)


def test_a_set_with_no_spread_is_named_as_such():
    sets = split(times([1 + n / 100 for n in range(40)]), budget_seconds=1000, hold_out=False)
    assert any("hardly differ" in reason for reason in sets.reasons)


def test_every_prefix_of_a_sample_has_each_family():
    names = [*times(range(900), "many"), *times(range(100), "few")]
    assert [family(name) for name in shuffled(names, 3)[:50]].count("few") == 5


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.sampled_from([0.01, 0.1, 1, 4, 50, math.inf]), min_size=3, max_size=80),
    st.integers(1, 4),
    st.booleans(),
)
def test_sets_are_disjoint_and_never_empty(values, folders, hold_out):
    runtimes = {f"{number % folders}/{number}": value for number, value in enumerate(values)}
    sets = split(runtimes, budget_seconds=1000, hold_out=hold_out)
    chosen = sets.easy + sets.intermediate + sets.held_out
    assert len(chosen) == len(set(chosen))
    assert sets.easy and sets.intermediate and bool(sets.held_out) == hold_out
