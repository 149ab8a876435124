import json
import pickle
from collections import Counter

import ConfigSpace as cs
import numpy as np
import pytest

from smac_racing.aclib.pcs import parse_pcs, read_pcs
from smac_racing.errors import InputError
from smac_racing.space import Space


def draws(space, count=3000):
    return [space.decode(vector) for vector in space.sample(np.random.default_rng(0), count)]


def test_sampling_is_uniform_on_each_scale():
    configs = draws(parse_pcs("n [1, 3] [1] i\nr [1e-30, 1] [1] l\nc {a, b, c} [a]\nf [2, 2] [2]"))
    for name in "nc":
        assert list(Counter(c[name] for c in configs).values()) == pytest.approx([1000] * 3, abs=90)
    assert np.median([np.log10(c["r"]) for c in configs]) == pytest.approx(-15, abs=1)
    assert {c["f"] for c in configs} == {2.0}


def test_legal_configurations_stay_equally_likely():
    space = parse_pcs("a {0, 1} [0]\nb {0, 1} [0]\n{a=1, b=1}")
    counts = Counter((c["a"], c["b"]) for c in draws(space))
    assert list(counts.values()) == pytest.approx([1000] * 3, abs=90)


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"a{i} {{0,1}} [0]\nb{i} {{0,1}} [0]\n{{a{i}=1, b{i}=1}}\n" for i in range(200)),
        "".join(f"x{i} [0, 1] [0]\n" for i in range(20))
        + f"{{{' + '.join(f'x{i}' for i in range(20))} > 2}}",
    ],
    ids=["many clauses", "one narrow clause"],
)
def test_dense_clauses_still_give_varied_legal_samples(text):
    space = parse_pcs(text)
    vectors = space.sample(np.random.default_rng(0), 20)
    assert space.allowed(vectors).all()
    assert len(np.unique(vectors, axis=0)) == 20


def test_a_space_of_one_legal_point_gives_that_point():
    space = parse_pcs("x [0, 1] [0.5]\n{x != 0.5}")
    assert draws(space, 3) == [{"x": 0.5}] * 3


def test_a_space_of_no_legal_point_says_so():
    sound = parse_pcs("x {a, b} [a]\n{x=b}")
    banning_a = parse_pcs("x {a, b} [b]\n{x=a}").forbidden
    with pytest.raises(InputError, match="no legal configuration"):
        draws(Space(sound.parameters, {}, sound.forbidden + banning_a), 1)


def test_neighbours_change_one_active_parameter():
    space = parse_pcs(
        "c {a, b, c, d} [a]\no ordinal {1, 2, 3, 4} [2]\nr [0, 1] [1]\nn [0, 1] [0] i\n"
        "child [0, 9] [4] i\nchild | c == b\nfixed [3, 3] [3]\n{c=d, o=2}"
    )
    vectors = space.neighbours(space.encode(space.default), np.random.default_rng(0))
    changes = [dict(space.decode(v).items() - space.default.items()) for v in vectors]
    reals = [change for change in changes if "r" in change]
    assert len(reals) == 4
    assert all(len(change) == 1 and 0.2 < change["r"] < 1 for change in reals)
    others = [{"c": "b", "child": 4}, {"c": "c"}, {"o": "1"}, {"o": "3"}, {"n": 1}]
    assert len(changes) == 4 + len(others)
    assert all(change in changes for change in others)


def test_settle_snaps_fills_and_blanks(space):
    raw = np.array([[2, 0.123, 0.5, np.nan], [0, 0.0, 0.5, 0.5]])
    first, second = space.settle(raw)
    assert space.decode(first) == {"heuristic": "tabu", "restarts": 3, "decay": 0.7495, "tenure": 7}
    assert first[1] == space.encode({"restarts": 3})[1]
    assert np.isnan(second[3])
    assert np.isnan(raw[0, 3])


def test_configuration_takes_any_spelling():
    space = parse_pcs("a {1e12, 5} [5]\nb {true, false} [true]\nc {2, x} [x]\nn [1, 2000] [1] i")
    given = {"a": "1.0E12", "b": False, "c": "''2''", "n": "1.0E3"}
    assert space.configuration(given) == {"a": "1e12", "b": "false", "c": "2", "n": 1000}
    with pytest.raises(InputError, match=r"may mean 1 or 01 of parameter p"):
        parse_pcs("p {1, 01} [1]").configuration({"p": 1.0})


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"restarts": 0}, "outside the range .* restarts"),
        ({"restarts": 1.5}, "restarts takes a whole number"),
        ({"decay": float("nan")}, "decay takes a number"),
        ({"heuristic": "best"}, "no value of parameter heuristic"),
        ({"restart": 1}, "Did you mean restarts"),
        ({"heuristic": "random", "restarts": 1}, "forbidden by .*heuristic == random"),
    ],
)
def test_an_illegal_configuration_names_the_parameter(space, given, cause):
    with pytest.raises(InputError, match=cause):
        space.configuration(given)


def test_a_used_space_can_be_pickled(space):
    expected = draws(space, 5)
    assert draws(pickle.loads(pickle.dumps(space)), 5) == expected


@pytest.fixture
def source():
    space = cs.ConfigurationSpace()
    kind = cs.Categorical("kind", [None, (1, 2), "x"], weights=[8, 1, 1], default="x")
    level = cs.OrdinalHyperparameter("level", ["z", "m", "a"])
    low, high = cs.Integer("low", (0, 9), default=1), cs.Integer("high", (0, 9), default=8)
    rate = cs.Float("rate", (0.001, 10), distribution=cs.Normal(5, 0.1), default=5)
    child = cs.Float("child", (0.1, 10), log=True)
    space.add(kind, level, low, high, rate, child, cs.Constant("fixed", 3))
    either = cs.OrConjunction(
        cs.EqualsCondition(child, kind, None), cs.GreaterThanCondition(child, level, "m")
    )
    space.add(cs.AndConjunction(either, cs.NotEqualsCondition(child, low, 0)))
    space.add(cs.ForbiddenGreaterThanRelation(low, high))
    space.add(
        cs.ForbiddenAndConjunction(
            cs.ForbiddenEqualsClause(level, "m"), cs.ForbiddenInClause(high, [3, 4])
        )
    )
    return space


def test_a_configuration_space_keeps_its_rules_and_priors(source):
    space = Space.from_configspace(source)
    configs = draws(space, 500)
    for config in configs:
        assert dict(cs.Configuration(source, config)).keys() == config.keys()
    assert space.default == pytest.approx(dict(source.get_default_configuration()))
    assert np.mean([config["kind"] is None for config in configs]) == pytest.approx(0.8, abs=0.06)
    assert np.std([config["rate"] for config in configs]) == pytest.approx(0.1, abs=0.02)
    assert space.to_configspace() is source


def test_json_holds_any_space(source):
    space = parse_pcs("a {x, y} [x]\nr [1e-30, 1] [1] l\nr | a != y\n{abs(r - 1) > 0.5 && a == x}")
    again = Space.from_json(json.loads(json.dumps(space.to_json())))
    assert (again, again.spell(again.default)) == (space, {"a": "x", "r": "1"})
    stored = Space.from_json(Space.from_configspace(source).to_json())
    assert stored["kind"].choices == (None, [1, 2], "x")
    assert stored.encode({"kind": [1, 2]})[stored.names.index("kind")] == 1


def test_export_agrees_in_both_directions():
    space = parse_pcs(
        "a {x, y, z} [x]\nn [0, 9] [5] i\nm [0, 9] [2] i\nb {0, 1} [0]\nc [1, 9] [2] l\n"
        "one [1, 1] [1] i\no ordinal {l, m, h} [l]\n"
        "b | a != z && n >= 2 || o > m\nc | b != 0 && n != 4 && one == 1\n"
        "{a=y, o=m}\n{n < m}\n{a == z && n > 7.5}"
    )
    exported = space.to_configspace()
    exported.seed(0)
    for config in draws(space, 200):
        assert dict(cs.Configuration(exported, config)).keys() == config.keys()
    for config in map(dict, exported.sample_configuration(200)):
        assert space.configuration(config).keys() == config.keys()


def test_export_survives_tiny_bounds_and_arithmetic():
    space = parse_pcs("t [1e-30, 1e-20] [1e-25] l\nu [0, 1] [0]\n{t + u > 0.5}")
    assert list(space.to_configspace()) == ["t", "u"]


def test_smac3s_json_stands_in_for_a_pcs_file(write, space):
    path = write("configspace.json")
    space.to_configspace().to_json(path)
    assert read_pcs(path).default == space.default
    with pytest.raises(InputError, match=r"configspace\.json: ConfigSpace cannot read"):
        read_pcs(write("configspace.json", '{"hyperparameters": [1]}'))
