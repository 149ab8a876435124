import numpy as np
import pytest

from smac_racing.aclib.pcs import parse_pcs, read_pcs, write_pcs
from smac_racing.errors import InputError
from smac_racing.space import Parameter

BASE = """\
a {x, y, z} [x]
o ordinal {low, mid, high} [mid]
n integer [0, 10] [5]
r real [0, 1] [0.5]
up-limit [0, 10] [2] i
k {1, 2, 4} [1]
b {y, x} [y]
c {on, off} [on]
"""


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("p {01, 1.0, true, 1e-06} [01]", ("categorical", ("01", "1.0", "true", "1e-06"), "01")),
        ("p categorical{a,b}[b] # note", ("categorical", ("a", "b"), "b")),
        ("p ORDINAL {a, b} [ a ]", ("ordinal", ("a", "b"), "a")),
        (
            "p {no 1e-06, yes 1e-06}[no 1e-06]",
            ("categorical", ("no 1e-06", "yes 1e-06"), "no 1e-06"),
        ),
        ("p {'0', '1'} ['1']", ("categorical", ("'0'", "'1'"), "'1'")),
        ("p {, -x} []", ("categorical", ("", "-x"), "")),
        ("p {a, a, b,} [a]", ("categorical", ("a", "b"), "a")),
        ("p {../a, ../b} [../a]", ("categorical", ("../a", "../b"), "../a")),
        ("p {0,2..7}[4]", ("categorical", ("0", "2", "4", "6"), "4")),
        ("p {1..3, 10}[3]", ("categorical", ("1", "2", "3", "10"), "3")),
        ("p {3,2..0}[0]", ("categorical", ("3", "2", "1", "0"), "0")),
        ("p {0.0,0.1..0.40}[0.3]", ("categorical", ("0.0", "0.1", "0.2", "0.3", "0.40"), "0.3")),
    ],
)
def test_choices_keep_their_spelling(line, expected):
    kind, choices, default = expected
    assert parse_pcs(line).parameters == (Parameter("p", kind, choices, default=default),)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("@1:p.q/r-s[0,3] [2]i", ("integer", 0, 3, False, 2)),
        ("p [1, 100] [10] li", ("integer", 1, 100, True, 10)),
        ("p [1, 100] [10] i l", ("integer", 1, 100, True, 10)),
        ("p [1, 100]l [10]", ("real", 1, 100, True, 10)),
        ("p real [1, 100] [10]l", ("real", 1, 100, True, 10)),
        ("p integer [1, 1e3] [1e2] log", ("integer", 1, 1000, True, 100)),
        ("p integer [1, 1] [1]", ("integer", 1, 1, False, 1)),
        ("p [0, 1.] [.5]", ("real", 0, 1, False, 0.5)),
        ("p [1e-30, 1e-3] [1e-15] l", ("real", 1e-30, 1e-3, True, 1e-15)),
        (
            "p [0, 9223372036854775807] [9007199254740993] i",
            ("integer", 0, 2**63 - 1, False, 2**53 + 1),
        ),
    ],
)
def test_ranges(line, expected):
    space = parse_pcs(line)
    (p,) = space.parameters
    assert (p.kind, p.lower, p.upper, p.log, space.default[p.name]) == expected


def test_values_reach_the_solver_as_spelt():
    space = parse_pcs("a {01, 1e-06} [1e-06]\nb [0, 5] [1]\nc [1, 1e6] [1e3] i")
    assert space.spell(space.default) == {"a": "1e-06", "b": "1", "c": "1000"}


@pytest.mark.parametrize(
    ("condition", "rule"),
    [
        ("a in {x, z}", lambda v: v["a"] != "y"),
        ("a != y", lambda v: v["a"] != "y"),
        ("o > low", lambda v: v["o"] != "low"),
        ("o<mid", lambda v: v["o"] == "low"),
        ("n > 7", lambda v: v["n"] > 7),
        ("n <= 2.5", lambda v: v["n"] <= 2),
        ("n != 3", lambda v: v["n"] != 3),
        ("n in {0, 3.0, 10}", lambda v: v["n"] in (0, 3, 10)),
        ("k == 2.0", lambda v: v["k"] == "2"),
        ("r < 0.25", lambda v: v["r"] < 0.25),
        ("a == x || a == y && n > 5", lambda v: v["a"] == "x" or (v["a"] == "y" and v["n"] > 5)),
        ("a == y && n > 5 || k in {4}", lambda v: (v["a"] == "y" and v["n"] > 5) or v["k"] == "4"),
        ("(a == x || a == y) && n > 5", lambda v: v["a"] != "z" and v["n"] > 5),
        ("a == x || k == 1\nc | n > 5", lambda v: (v["a"] == "x" or v["k"] == "1") and v["n"] > 5),
        ("a in {x, y}\nc | a in {y, z}", lambda v: v["a"] == "y"),
        ("a != x\na | n > 5", lambda v: v.get("a", "x") != "x"),
        ("a == x || k == 1\na | n > 5", lambda v: v.get("a") == "x" or v["k"] == "1"),
    ],
)
def test_conditions(condition, rule):
    space = parse_pcs(f"Conditionals:\nc | {condition}\n{BASE}")
    configs = [space.decode(vector) for vector in space.sample(np.random.default_rng(0), 300)]
    assert ["c" in config for config in configs] == [rule(config) for config in configs]
    assert {"c" in config for config in configs} == {True, False}
    assert parse_pcs(write_pcs(space)) == space


@pytest.mark.parametrize(
    ("clause", "rule"),
    [
        ("a=y, c = off", lambda v: v["a"] == "y" and v["c"] == "off"),
        ("n=3", lambda v: v["n"] == 3),
        ("a == y && n != 5", lambda v: v["a"] == "y" and v["n"] != 5),
        ("n<=up-limit", lambda v: v["n"] <= v["up-limit"]),
        ("n-up-limit > 4", lambda v: v["n"] - v["up-limit"] > 4),
        ("n + 2 * k > 12", lambda v: v["n"] + 2 * int(v["k"]) > 12),
        (
            "n > 2 * (k + 2) || o == high",
            lambda v: v["n"] > 2 * int(v["k"]) + 4 or v["o"] == "high",
        ),
        ("-k^2 < -4 + n - 5", lambda v: -(int(v["k"]) ** 2) < v["n"] - 9),
        ("abs(r - 0.5) > 0.25", lambda v: abs(v["r"] - 0.5) > 0.25),
        ("n % 4 == 0", lambda v: v["n"] % 4 == 0),
        ("k > 2", lambda v: v["k"] == "4"),
        ("a == b", lambda v: v["a"] == v["b"]),
        (
            "(n > 5) + (a == y) + (c == off) >= 2",
            lambda v: (v["n"] > 5) + (v["a"] == "y") + (v["c"] == "off") >= 2,
        ),
    ],
)
def test_forbidden_clauses(clause, rule):
    free, space = parse_pcs(BASE), parse_pcs(f"{BASE}Forbidden:\n{{{clause}}}")
    vectors = free.sample(np.random.default_rng(0), 300)
    expected = [not rule(free.decode(vector)) for vector in vectors]
    assert space.allowed(vectors).tolist() == expected
    assert set(expected) == {True, False}
    assert parse_pcs(write_pcs(space)) == space


@pytest.mark.parametrize("clause", ["n != 5", "n + 1 != 6", "n=7"])
def test_an_inactive_parameter_forbids_nothing(clause):
    space = parse_pcs(f"{BASE}n | a == x\n{{{clause}}}")
    assert "n" not in space.configuration({"a": "y", "n": 7})
    with pytest.raises(InputError, match="forbidden"):
        space.configuration({"a": "x", "n": 7})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("p {a, b} [c]", "default is illegal"),
        ("p [0, 1] [2]", "outside the range"),
        ("p [2, 1] [1]", "no usable range"),
        ("p [0, 1] [0.5] l", "log scale"),
        ("p [0, 1.5] [1] i", "no whole number"),
        ("p [0, inf] [1]", "no finite number"),
        ("p [0, 1] [1] x", "cannot take"),
        ("p colour {a} [a]", "no type"),
        ("p {a, b}", "cannot read"),
        ("alpha = 0.1", "no line of a PCS file"),
        ("a {x} [x]", "declared twice"),
        ("p {2,2..5} [2]", "never lead"),
        ("p {0,1..1e9} [0]", "limit"),
        ("c | up-limt > 1", "Did you mean up-limit"),
        ("nobody | a == x", "not declared"),
        ("c | a == w", "no value of parameter a"),
        ("c | a == 'x'", "spells the value"),
        ("c | a > x", "needs an order"),
        ("c | a in {x} n == 1", "expected && or"),
        ("{a=1x}", "no value of parameter a"),
        ("{a=x, n=5}", "forbids the default"),
        ("{a + 1 > 2}", "no numbers"),
        ("{n + 1}", "compares nothing"),
        ("{n > 7", "must end with"),
        ("{__import__('os') > 1}", "not declared"),
        ("{" + "(" * 5000 + "n > 7}", "nested"),
        ("{" + "n - 1 + " * 5000 + "1 > 7}", "operators"),
    ],
    ids=lambda text: text[:30],
)
def test_a_fault_is_named_with_its_line(line, cause):
    with pytest.raises(InputError, match=rf"^my.pcs:9: .*{cause}"):
        parse_pcs(BASE + line, "my.pcs")


def test_all_faults_come_at_once_without_their_echoes():
    with pytest.raises(InputError) as caught:
        parse_pcs("first {a} [b]\nsecond [0, 1] [3]\nok {a} [a]\nok | first == a", "f")
    assert [problem[:4] for problem in caught.value.problems] == ["f:1:", "f:2:"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nothing", "no parameter is declared"),
        (BASE + "a | c == on\nc | a == x", "a needs c needs a"),
        ("p {a} [a]\n" * 20_001, "limit of 20000 parameters"),
        ("#" * 5 * 2**20, "limit of 4 MB"),
        ("p {a} [a]".encode("utf-16"), "Save the file as UTF-8"),
        ("p {é} [é]".encode("latin-1"), "Save the file as UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faults_of_a_whole_file(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_pcs(write("p.pcs", text))


def test_a_comment_may_be_in_any_encoding(write):
    assert read_pcs(write("p.pcs", "p {a} [a] # Müller".encode("latin-1"))).default == {"p": "a"}


def test_however_it_is_saved(write, saved):
    text = BASE + "c | a in {x, y} && n > 2\n{a=y, c=off}\n{n > up-limit + 7}\n"
    assert read_pcs(write("p.pcs", saved(text))) == parse_pcs(text)


def test_a_chain_a_thousand_deep():
    text = "".join(f"p{i} {{0, 1}} [1]\np{i} | p{i - 1} == 1\n" for i in range(1000, 0, -1))
    space = parse_pcs(text + "p0 {0, 1} [1]")
    assert space.names[:2] == ("p0", "p1")
    assert len(space.configuration({"p500": 0})) == 501
    with pytest.raises(InputError, match="limit of 1000"):
        parse_pcs(text + "p0 {0, 1} [1]\nq {0} [0]\np0 | q == 0")
