"""Whatever a file holds, a reader gives a result or our input error."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from smac_racing.aclib.candidates import read_candidates
from smac_racing.aclib.features import read_features
from smac_racing.aclib.instances import read_instances
from smac_racing.aclib.keys import KEYS
from smac_racing.aclib.pcs import parse_pcs, read_pcs, write_pcs
from smac_racing.aclib.scenario import read_scenario
from smac_racing.aclib.table import read_table
from smac_racing.aclib.trajectory import read_trajectory
from smac_racing.cli.scenario_options import normalise_flags
from smac_racing.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=120,
    suppress_health_check=list(HealthCheck),
)

PIECES = [
    *"{}[]()|,;:=<>!#\"'\\/~-+*^%. \t\n\0é²",
    *("&&", "||", "==", "..", " in ", "1", "0", "-1", "1e999", "1e-999", "nan", "inf", "9" * 400),
    *("null", "[]", "{}", "a", "n", "decay", "log", "x" * 300, "None", "max"),
]
SAMPLES = {
    "pcs": [
        "a {x,y} [x]\nn [1,9] [2]il\nr real [0,1] [.5]\nk ordinal {0,2..6} [2]\n"
        "r | a in {x} && n > 1 || k < 4\n{a=y, n=3}\n{abs(n - k) * r > 7}\n"
    ],
    "instances": ["a SAT\nb 3 x\n", '"1","a","SAT"\n"2","b","c"\n', "1 a\n2 b\n"],
    "features": ["id,x,y\na,1,2.5\nb,3,4\n", 'T\n"id";"x"\n"a";1,5\nb;NA\n'],
    "table": ["row,x,y\na,1,inf\nb,3,4\n"],
    "candidates": [
        "-decay 0.6 -restarts '5'\ndecay=0.7, heuristic='tabu'\n",
        "name,decay,restarts\na,0.6,5\n",
        '{"candidates": {"a": {"decay": 0.6, "restarts": 1}, "b": {}}}',
        '[{"name": "a", "heuristic": "tabu"}]',
    ],
    "trajectory": [
        "\"CPU Time Used\"\n0, 1, 2, 3, 4, decay='0.6', restarts='5'\n",
        '{"cost": 1, "evaluations": 1, "incumbent": ["decay=\'0.6\'"]}\n'
        '{"incumbent": {"decay": 1}}',
    ],
}


@st.composite
def damaged(draw, samples):
    text = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        end = start + draw(st.sampled_from([0, 1, 1, 3, 10]))
        text = text[:start] + draw(st.sampled_from(["", *PIECES])) + text[end:]
    return text


@pytest.mark.parametrize("kind", SAMPLES)
@seeded
@given(data=st.data())
def test_damaged_files(write, space, kind, data):
    path = write("file.txt", data.draw(damaged(SAMPLES[kind]) | st.binary(max_size=20)))
    read = {
        "pcs": lambda: read_pcs(path).names,
        "instances": lambda: read_instances(path),
        "features": lambda: read_features(path).instances,
        "table": lambda: read_table(path).rows,
        "candidates": lambda: read_candidates([path], space),
        "trajectory": lambda: read_trajectory(path, space),
    }[kind]
    with suppress(InputError):
        assert len(read()) > 0


# No slash, dot or tilde, so that no value names a folder outside the test's own.
values = st.lists(st.sampled_from([p for p in PIECES if p[0] not in "/.~"]), max_size=3).map(
    "".join
)


@seeded
@given(
    lines=st.lists(
        st.tuples(st.sampled_from([*KEYS, "tae", "mode", "maxR", "x"]), values), max_size=4
    )
)
def test_any_scenario_line_or_flag(scenario, lines):
    with suppress(InputError):
        path = scenario("".join(f"{key} = {value}\n" for key, value in lines))
        assert read_scenario(path).problem.cutoff > 0
    with suppress(InputError):
        words = normalise_flags([word for key, value in lines for word in (f"--{key}", value)])
        assert normalise_flags(words) == words


@st.composite
def pcs_texts(draw):
    """Sound but for a default that may be forbidden."""
    lines, tests = [], []
    for name in draw(
        st.lists(st.sampled_from(["a", "b-1", "@c:d", "e.f", "log", "2x"]), min_size=1, unique=True)
    ):
        kind = draw(st.sampled_from(["categorical", "ordinal", "integer", "real"]))
        if kind in ("integer", "real"):
            numbers = (
                st.integers(-(10**12), 10**12) if kind == "integer" else st.floats(-1e30, 1e30)
            )
            low, default, high = words = sorted(draw(st.lists(numbers, min_size=3, max_size=3)))
            log = " log" if low > 0 and draw(st.booleans()) else ""
            lines.append(f"{name} {kind} [{low}, {high}] [{default}]{log}")
        else:
            pool = st.sampled_from(["on", "01", "1e-06", "-x y", "'q'", "f(x)", "2.50"])
            words = draw(st.lists(pool, min_size=1, unique=True))
            lines.append(f"{name} {kind} {{{', '.join(words)}}} [{words[0]}]")
        if tests:
            some = st.lists(st.sampled_from(tests), min_size=1, max_size=2).map(" && ".join)
            rules = st.lists(some, min_size=1, max_size=2).map(" || ".join)
            lines += [f"{name} | {rule}" for rule in draw(st.lists(rules, max_size=2))]
            lines += [f"{{{rule}}}" for rule in draw(st.lists(some, max_size=1))]
        signs = ["==", "!="] + ["<", ">"] * (kind != "categorical")
        tests += [
            f"{name} {draw(st.sampled_from(signs))} {words[-1]}",
            f"{name} in {{{words[-1]}}}",
        ]
    return "\n".join(draw(st.permutations(lines)))


@seeded
@given(text=pcs_texts())
def test_pcs_and_vectors_round_trip(text):
    try:
        space = parse_pcs(text)
    except InputError as error:
        assert "forbids the default" in str(error)
        space = parse_pcs("\n".join(line for line in text.split("\n") if line[0] != "{"))
    assert parse_pcs(write_pcs(space)) == space
    rng = np.random.default_rng(0)
    start = space.encode(space.default)
    assert space.decode(start) == space.default
    vectors = np.vstack([space.sample(rng, 4), space.neighbours(start, rng)[:4]])
    np.testing.assert_array_equal(space.settle(vectors), vectors)
    assert space.allowed(vectors).all()
    for config in map(space.decode, vectors):
        assert space.decode(space.encode(config)) == config
        assert space.configuration(space.spell(config)) == config
