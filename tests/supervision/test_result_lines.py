import math
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smac_racing import InputError, Outcome, Status
from smac_racing.aclib import template, wrapper
from smac_racing.aclib.pcs import parse_pcs
from smac_racing.aclib.solver import Solver
from smac_racing.execution.supervision.monitor.output import Stream

PREFIX = "Result of this algorithm run: "


def read(*lines):
    return wrapper.read_result(lines, 0.25)[0]


@pytest.mark.parametrize(
    "prefix",
    [
        PREFIX,
        "Result of algorithm run:",
        "  Result for ParamILS: ",
        "Final Result for SMAC: ",
        "Result of HAL: ",
        "Result For ParamILS: ",
        "result Of This Wrapper:",
        "ResultofthisAlgorithmRun: ",
        "[12:00] Result for this wrapper : ",
    ],
)
def test_every_prefix(prefix):
    assert read(prefix + "sat, 1.5, 20, -3e2, 7") == Outcome(Status.SOLVED, 1.5, -300, 20, "SAT")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("UNSATISFIABLE,1,None,,7,", Outcome(Status.SOLVED, 1, answer="UNSAT")),
        ("SUCCESS, 1, 0, 2, 7, a: b, c", Outcome(Status.SOLVED, 1, 2, 0)),
        ("SAT, 1, 0, 2, 7, optimum=2, checked=true", Outcome(Status.SOLVED, 1, 2, 0, 2, True)),
        ("SAT, 1, 0, 2, 7, unchecked=true", Outcome(Status.SOLVED, 1, 2, 0, "SAT")),
        ("SAT, 1, 0, 2, 7, optimum=unknown", Outcome(Status.SOLVED, 1, 2, 0, "SAT")),
        ("TIMEOUT, 9, 0, 2, 7, optimum=2 checked=true", Outcome(Status.TIMEOUT, 9, 2, 0)),
        ("MEMOUT, -1, 0, nan, 7", Outcome(Status.MEMOUT, 0, None, 0)),
        ("WRONG ANSWER, 1, 0, 0, 7", Outcome(Status.WRONG, 1, 0, 0)),
        ("ABORT, 0, 0, 0, 0", Outcome(Status.ABORT, 0, 0, 0)),
        ('{"status": "SUCCESS", "cost": 3}', Outcome(Status.SOLVED, 0.25, 3)),
        ('{"status": "SAT", "runtime": "2"} bye', Outcome(Status.SOLVED, 2, answer="SAT")),
        (
            '{"status": "SUCCESS", "runtime": 1, "optimum": 0, "checked": true}',
            Outcome(Status.SOLVED, 1, answer=0, checked=True),
        ),
        ('{"status": "SAT", "misc": "optimum=4"}', Outcome(Status.SOLVED, 0.25, answer=4)),
    ],
)
def test_result_lines(body, expected):
    assert read(PREFIX + body) == expected


def test_gps_has_fewer_fields():
    assert read("Result for GPS: SUCCESS, 1, 2, text") == Outcome(Status.SOLVED, 1, 2)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("SAT, 1", "2 fields"),
        ("DONE, 1, 0, 0, 0", "'DONE'"),
        ("SAT, fast, 0, 0, 0", "'fast' is not a number"),
        ("{'status': 'SAT'}", "double quotes"),
        ('{"status": "SAT", "cost": [1, 2]}', "not a number"),
        ('{"a":' * 9000, "not valid"),
    ],
    ids=range(6),
)
def test_an_invalid_line_is_explained_and_the_last_valid_one_counts(body, cause):
    outcome, reason = wrapper.read_result([PREFIX + body], 0.25)
    assert outcome.status is Status.CRASHED
    assert cause in reason
    assert read(PREFIX + "SAT,1,0,0,0", PREFIX + "SAT,2,0,0,0", PREFIX + body).runtime == 2


def test_an_impossible_runtime_is_kept_for_the_objective_to_judge():
    assert read(PREFIX + "SUCCESS, -1, 0, 5, 0").runtime == -1
    assert math.isnan(read(PREFIX + "SUCCESS, NaN, 0, 5, 0").runtime)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(0, 60), max_size=8))
def test_lines_are_found_however_the_output_is_cut(cuts):
    data = "no\r\nkey é 1 key\r\n\nnone\n\ufeffkey 2\rlast key".encode()
    stream = Stream(("key", r"no\s+key"), bytearray())
    for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
        stream.feed(data[start:end])
    assert stream.finish() == (["key é 1 key", "\ufeffkey 2", "last key"], [])


@pytest.mark.parametrize(
    ("cutoff", "text"), [(300.0, "300"), (1e-5, "0.00001"), (1 / 3, "0.333333334"), (0.1, "0.1")]
)
def test_cutoffs_are_plain_decimals_that_never_round_down(cutoff, text):
    assert wrapper.spell_limit(cutoff) == text


SPACE = parse_pcs("luby {luby,no-luby}[luby]\nk [1,9][2]i\nw {01,x}[01]\nk | w in {x}\n", "t.pcs")


def solver(algo="s {params}", **keys):
    return Solver(algo=tuple(algo.split()), execdir=Path("/"), call_form="template", **keys)


def test_a_template_places_parameters_and_fills_each_word_once():
    algo = "s -{param:luby} --k={param:k} {params} -t{whole_cutoff} ${HOME} {instance}"
    keys = solver(algo, parameter_format="--set '{name} = {value}'")
    template.validate(keys, SPACE.names)
    words = template.command(keys, SPACE, SPACE.default, wrapper.Call("{seed} x", "", 1, 0.2))
    assert words == ["s", "-luby", "--set", "w = 01", "-t1", "${HOME}", "{seed} x"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (solver("s {params} {instanse}"), "unknown placeholder {instanse}"),
        (solver("s {params} {param:z}"), "unknown placeholder {param:z}"),
        (solver("s -p{params}"), "a word of its own"),
        (solver("s {instance}"), "never passes the parameter k"),
        (solver("env bash -ec {instance} {params}"), "inside a shell script"),
        (solver("sh -c {params}"), "inside a shell script"),
        (solver(parameter_format="-{name}"), "must hold {value}"),
        (solver(parameter_format="'{value}"), "cannot be split"),
        (solver(sat_pattern="(s"), "sat_pattern is not a regular expression"),
        (solver(quality_pattern="cost"), "needs a group"),
        (solver(checker=("c", "{stdout}")), "checker has the unknown placeholder"),
    ],
)
def test_faulty_templates_are_refused(keys, cause):
    with pytest.raises(InputError) as error:
        template.validate(keys, SPACE.names)
    assert cause in str(error.value)


def test_a_shell_script_may_take_placeholders_as_its_own_options():
    template.validate(solver("bash run.sh -c {cutoff} {params}"), SPACE.names)
    assert template.command(
        solver("sh -c $1 sh {instance}"), SPACE, SPACE.default, wrapper.Call("i", "", 1, 1)
    ) == ["sh", "-c", "$1", "sh", "i"]


CODES = {"sat_exit_codes": (10,), "unsat_exit_codes": (20,)}
WORDS = {"sat_pattern": "SAT", "unsat_pattern": "UNSAT"}


@pytest.mark.parametrize(
    ("keys", "code", "lines", "expected"),
    [
        ({}, 0, {}, ("solved", None)),
        ({}, 1, {}, ("crashed", None)),
        (CODES, 20, {}, ("solved", "UNSAT")),
        (CODES, 0, {}, ("crashed", None)),
        (WORDS, 0, {"sat": ["UNSAT"], "unsat": ["UNSAT"]}, ("solved", "UNSAT")),
        (WORDS, 0, {"sat": ["SAT", "UNSAT"], "unsat": ["UNSAT"]}, ("crashed", None)),
        (WORDS, -11, {"sat": ["SAT"]}, ("crashed", None)),
        (CODES | WORDS, 20, {"sat": ["SAT"]}, ("crashed", None)),
        ({"solved_pattern": "done"}, 0, {}, ("crashed", None)),
        ({"solved_pattern": "done"}, 1, {"solved": ["done"]}, ("solved", None)),
    ],
)
def test_what_means_solved(keys, code, lines, expected):
    outcome, _ = template.read_result(solver(**keys), code, lines, 1.0)
    assert (outcome.status, outcome.answer) == expected
