"""Whatever a ConfigurationSpace's rules are, we agree with it on what is active and forbidden."""

from contextlib import suppress
from itertools import pairwise
from random import Random

import ConfigSpace as cs
import numpy as np
import pytest
from ConfigSpace import forbidden
from ConfigSpace.exceptions import ForbiddenValueError

from smac_racing import InputError
from smac_racing.aclib.pcs import parse_pcs, write_pcs
from smac_racing.space import Space

CHOICES = [["b", "c", "a"], ["c", "d"], [8, 2, 4], [True, False], ["10", "9", "2"], [0.5, 3, 1]]
SIGNS = "LessThan", "GreaterThan", "LessThanEquals", "GreaterThanEquals"


def parameter(name, rng):
    kind, choices = (
        rng.choice([cs.CategoricalHyperparameter, cs.OrdinalHyperparameter]),
        rng.choice(CHOICES),
    )
    numeric = cs.Integer(name, (1, 4), log=rng.random() < 0.5), cs.Float(name, (0, 4))
    return rng.choice([*numeric, *[kind(name, choices)] * 4])


def value_of(parameter, rng):
    choices = getattr(parameter, "choices", None) or getattr(parameter, "sequence", None)
    return rng.choice(choices or [1, 2, 3, 4])


def condition(child, parents, rng, depth=0):
    if depth < 2 and rng.random() < 0.3:
        members = [condition(child, parents, rng, depth + 1) for _ in range(2)]
        return rng.choice([cs.AndConjunction, cs.OrConjunction])(*members)
    parent = rng.choice(parents)
    if rng.random() < 0.2:
        return cs.InCondition(child, parent, [value_of(parent, rng), value_of(parent, rng)])
    kinds = [cs.EqualsCondition, cs.NotEqualsCondition, cs.NotEqualsCondition]
    kinds += [cs.LessThanCondition, cs.GreaterThanCondition] * parent.ORDERABLE
    return rng.choice(kinds)(child, parent, value_of(parent, rng))


def clause(parameters, rng, depth=0):
    left, right = rng.sample(parameters, 2)
    if not depth and rng.random() < 0.3:
        return cs.ForbiddenAndConjunction(*(clause(parameters, rng, 1) for _ in range(2)))
    comparable = len({isinstance(each.default_value, str) for each in (left, right)}) == 1
    if rng.random() < 0.7:
        sign = rng.choice(["Equals", *SIGNS * comparable])
        return getattr(forbidden, f"Forbidden{sign}Relation", cs.ForbiddenEqualsRelation)(
            left, right
        )
    sign = rng.choice(["Equals", *SIGNS * left.ORDERABLE])
    return getattr(forbidden, f"Forbidden{sign}Clause", cs.ForbiddenEqualsClause)(
        left, value_of(left, rng)
    )


def random_space(rng):
    while True:
        parameters = [parameter(f"p{number}", rng) for number in range(6)]
        with suppress(ValueError, TypeError):  # ConfigSpace refuses a forbidden default, and more
            rules = [
                condition(parameters[n], parameters[:n], rng)
                for n in range(1, 6)
                if rng.random() < 0.7
            ]
            (space := cs.ConfigurationSpace()).add(parameters, rules)
            space.add([clause(parameters, rng) for _ in range(rng.randrange(3))])
            return space


@pytest.mark.parametrize("seed", range(150))
def test_a_random_space(seed):
    source = random_space(rng := Random(seed))
    space = Space.from_configspace(source)
    for _ in range(30):
        values = {name: value_of(each, rng) for name, each in source.items()}
        theirs = np.array([each.to_vector(values[name]) for name, each in source.items()], float)
        for place, name in enumerate(source):  # parents come first
            if name not in source.get_active_hyperparameters(theirs):
                theirs[place] = np.nan
        active = {name: values[name] for name in source.get_active_hyperparameters(theirs)}
        ours = space.settle(
            space.encode({name: space[name].value(v) for name, v in values.items()})
        )
        assert space.decode(ours) == active
        try:
            cs.Configuration(source, active)
        except ForbiddenValueError:
            assert not space.allowed(ours)[0]
        else:
            assert space.allowed(ours)[0]


def test_not_equals_on_an_inactive_parent_survives_a_pcs_file():
    source = cs.ConfigurationSpace(
        {"search": ["tabu", "greedy"], "memory": ["on", "off"], "x": (0.0, 1.0)}
    )
    source.add(cs.EqualsCondition(source["memory"], source["search"], "tabu"))
    source.add(cs.NotEqualsCondition(source["x"], source["memory"], "off"))
    space = parse_pcs(write_pcs(Space.from_configspace(source)), "copy.pcs")
    assert space.configuration({"search": "greedy"}) == {"search": "greedy", "x": 0.5}


def test_conditions_that_would_take_for_ever_to_follow_are_refused(monkeypatch):
    monkeypatch.setattr("smac_racing.space.configspace.MOST_NEGATIONS", 50)
    source = cs.ConfigurationSpace({f"p{number:02}": [0, 1, 2] for number in range(9)})
    chain = list(source.values())
    for parent, child in pairwise(chain[:8]):
        source.add(
            cs.OrConjunction(*(cs.EqualsCondition(child, parent, value) for value in (0, 1)))
        )
    source.add(cs.NotEqualsCondition(chain[8], chain[7], 2))
    with pytest.raises(InputError, match="too deeply nested"):
        Space.from_configspace(source)
