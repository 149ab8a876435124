import json
import math

import numpy as np
import pytest
from toy_searches import OPTIMUM, SPACE, Toy, new_search

from smac_racing.aclib.pcs import parse_pcs
from smac_racing.errors import InputError
from smac_racing.objective import Objective
from smac_racing.runs import Outcome, Status
from smac_racing.search import SearchOver
from smac_racing_paramils import paramils
from smac_racing_paramils.comparison import Judge, Record
from smac_racing_paramils.settings import read_search


def grid_of(space, options=None, **changes):
    return read_search(new_search(Toy(), space, options=options, **changes))[0]


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("p [0, 6] [2.5]", [0, 1, 2, 2.5, 3, 4, 5, 6]),
        ("p [0, 0.6] [0.3]", [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6]),
        ("p [1e-18, 1e-12] [1e-15]l", [1e-18, 1e-17, 1e-16, 1e-15, 1e-14, 1e-13, 1e-12]),
        ("p [1, 64] [5]il", [1, 2, 4, 5, 8, 16, 32, 64]),
        ("p [0, 2] [1]i", [0, 1, 2]),
        ("p {z, y, x} [y]", ["z", "y", "x"]),
    ],
)
def test_ranges_get_seven_even_values_and_the_default(line, values):
    assert list(grid_of(line).values["p"]) == values


def test_the_user_sets_and_sees_the_grid():
    space = parse_pcs("p [0, 8] [1]\nq [1, 99] [5]i\nr {a, b, c} [a]\ns {a, b} [a]", "x.pcs")
    options = {"paramils.grid": "3", "paramils.grid.q": "{20, 1e1}", "paramils.grid.r": "c"}
    assert paramils.prepare(space, options) == [
        "FocusedILS with aggressive capping, at most 2,000 runs a configuration",
        "grid of p: 0.0, 1, 4.0, 8.0",
        "grid of q: 5, 10, 20",
        "grid of r: a, c",
    ]


def test_a_start_between_grid_values_joins_the_grid():
    grid = grid_of("p [0, 6] [0]", initial={"p": 0.123})
    assert grid.config(grid.start) == {"p": 0.123}


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("aproach", "basic", "unknown option paramils.aproach. The options of paramils are: appr"),
        ("approach", "random", "one of focused, basic, not 'random'"),
        ("grid", "1", "from 2 to 1,000"),
        ("grid", "2.5", "a whole number"),
        ("bound_multiplier", "nan", "a number"),
        ("grid.y", "1", "no parameter y"),
        ("grid.x", "1, 7", "7 is outside the range"),
        ("grid.x", "1;2", "List its values with commas"),
        ("grid.x", "1," * 2000, "at most 1,000 values"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_options_are_refused_before_any_run(name, value, message):
    with pytest.raises(InputError, match=message):
        paramils.prepare(parse_pcs(SPACE, "x.pcs"), {f"paramils.{name}": value})


def test_neighbours_are_all_legal_single_changes():
    space = "a {0, 1, 2} [0]\nb {0, 1} [1]\nc {0, 1, 2} [2]\nc | a in {1}\n{a=2, b=1}"
    grid = grid_of(space)
    found = [grid.config(point) for point in grid.neighbours(grid.start, np.random.default_rng(0))]
    assert sorted(found, key=len) == [{"a": "0", "b": "0"}, {"a": "1", "b": "1", "c": "2"}]


def test_random_points_are_legal_where_nearly_all_are_forbidden():
    lines = [f"p{i} {{0, 1}} [0]" for i in range(40)]
    lines += [f"{{p{i}=1, p{j}=1}}" for i in range(40) for j in range(i)]
    grid, rng = grid_of("\n".join(lines)), np.random.default_rng(0)
    configs = [grid.config(grid.random(rng)) for _ in range(5)]
    assert all(grid.space.forbidding(config) is None for config in configs)


class Table:
    def __init__(self, **runtimes):
        self.runtimes, self.calls, self.pairs = runtimes, [], {}

    def run(self, config, instance, seed, cutoff):
        pair = self.pairs.setdefault((instance, seed), len(self.pairs))
        self.calls.append((config["name"], pytest.approx(cutoff, abs=0.002)))
        return Outcome(Status.SOLVED, self.runtimes[config["name"]][pair])


def judged(table, **options):
    space = f"name {{{', '.join(table.runtimes)}}} [best]"
    search = new_search(table, space, options={f"paramils.{k}": v for k, v in options.items()})
    grid, settings = read_search(search)
    judge = Judge(search, grid, settings)
    others = grid.legal(np.arange(1, len(table.runtimes), dtype=np.int32)[:, None])
    records = [judge.incumbent, *map(Record, others)]
    judge.promote(records[0])
    return judge, records


def test_a_run_is_capped_at_what_is_left_of_the_rivals_total():
    table = Table(best=[1, 1, 1], new=[0.5, 9, 9])
    judge, (best, new) = judged(table, approach="basic", max_runs=3)
    assert not judge.better(new, best)
    assert table.calls[3:] == [("new", 3), ("new", 2.5)]


def test_a_tie_moves_the_search_but_keeps_the_incumbent():
    judge, (best, new) = judged(Table(best=[0.1, 0.2], new=[0.1, 0.2]))
    assert judge.better(new, best)
    assert judge.incumbent is best


def test_a_newcomer_must_catch_up_before_it_wins():
    table = Table(best=[2, 2, 2, 2], new=[1, 1, 1, 1], lucky=[0.5, 9])
    judge, (best, new, lucky) = judged(table)
    for _ in range(3):
        judge.promote(best)
    assert not judge.better(lucky, best)
    assert judge.better(new, best)
    assert (lucky.level, new.level, judge.incumbent) == (2, 4, new)


def test_aggressive_capping_prefers_the_one_that_got_further():
    table = Table(best=[1, 1, 1], early=[7, 0.1, 0.1], late=[2, 3, 9])
    judge, (_, early, late) = judged(table, approach="basic", max_runs=3)
    assert judge.better(late, early)
    assert not judge.better(early, late)
    assert max(cap.expected for _, cap in table.calls[3:]) < 6.01


@pytest.mark.parametrize("approach", ["focused", "basic"])
@pytest.mark.parametrize("seed", range(4))
def test_preserving_capping_saves_cpu_and_changes_no_decision(approach, seed, monkeypatch):
    dominates, decisions = Judge.dominates, []

    def recorded(judge, new, old):
        verdict = dominates(judge, new, old)
        decisions.append((new.point, old.point, verdict, judge.incumbent.point))
        if len(decisions) % 400 == 0:
            raise SearchOver
        return verdict

    monkeypatch.setattr(Judge, "dominates", recorded)
    seconds = {}
    for capping in ("none", "preserving"):
        options = {"approach": approach, "capping": capping, "max_runs": 20}
        options = {f"paramils.{name}": value for name, value in options.items()}
        search = new_search(Toy(), runs=math.inf, options=options, seed=seed)
        search.complete(paramils)
        seconds[capping] = search.cpu_seconds
    assert len(decisions) == 800
    assert decisions[:400] == decisions[400:]
    assert seconds["preserving"] < 0.9 * seconds["none"]


@pytest.mark.parametrize("objective", ["runtime", "runlength", "quality"])
@pytest.mark.parametrize("approach", ["focused", "basic"])
def test_it_finds_the_optimum_and_never_pays_twice(approach, objective):
    toy = Toy(noise=0.05)
    options = {"paramils.approach": approach, "paramils.max_runs": 5}
    search = new_search(toy, runs=1500, options=options, objective=Objective(objective))
    assert search.complete(paramils)[-1].config == OPTIMUM
    assert len(set(toy.calls)) == len(toy.calls)
    assert all(search.space.forbidding(json.loads(call[0])) is None for call in toy.calls)


def test_it_ends_when_the_grid_is_used_up():
    search = new_search(Toy(), "a {0, 1, 2} [0]", runs=math.inf, deterministic=True)
    assert search.complete(paramils)[-1].config == {"a": "2"}
