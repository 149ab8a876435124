import math

import pytest

from smac_racing import Objective, Outcome, Status
from smac_racing.evaluation.cache import RunCache
from smac_racing.evaluation.evaluator import Evaluator
from smac_racing.execution.workers.pool import InlinePool, RunContext
from smac_racing.formatting import write_csv
from smac_racing.runs import RunRequest
from smac_racing.store.folder import Store
from smac_racing.store.journal import Record


def record(cap, status, runtime, ended=0.0):
    return Record("select", "c", "i", 1, cap, Outcome(status, runtime), "host", ended, False)


def answer(records, cap, objective="runtime"):
    cache = RunCache(Objective(objective))
    cache.add(records)
    return cache.answer(RunRequest("c", "i", 1, cap, {}))


@pytest.mark.parametrize(
    ("stored", "cap", "answers"),
    [
        (record(2, Status.TIMEOUT, 2), 1, True),
        (record(2, Status.TIMEOUT, 2), 2, True),
        (record(2, Status.TIMEOUT, 2), 3, False),
        (record(2, Status.SOLVED, 1), 30, True),
        (record(2, Status.SOLVED, 2), 30, False),
        (record(2, Status.CRASHED, 1), 30, True),
        (record(2, Status.CRASHED, 2.1), 30, False),
    ],
)
def test_a_timeout_answers_only_caps_no_larger_than_its_own(stored, cap, answers):
    assert answer([stored], cap) == (stored if answers else None)


def test_a_replay_sees_what_the_first_pass_saw_despite_noise():
    first, second = record(1, Status.TIMEOUT, 1, ended=1), record(5, Status.SOLVED, 0.9, ended=2)
    assert answer([second, first], 1) == first
    assert answer([second, first], 5) == second


def test_a_quality_found_under_another_cutoff_is_no_answer():
    assert answer([record(5, Status.SOLVED, 1)], 4, "quality") is None


def test_a_journal_keeps_every_field_and_any_text(tmp_path):
    outcome = Outcome(Status.CRASHED, -1.0, 0.0, 7, "SAT", True, 0.1, 0.2, "a 'b'", "é\n\udcff")
    written = Record("select", "c", 'x "y"\n', -1, math.inf, outcome, "host", 1.5, True)
    Store(tmp_path).journal("select").append(written, {"values": 1e-30})
    assert list(Store(tmp_path).records()) == [written]
    assert Store(tmp_path).configs() == {"c": {"values": 1e-30}}


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "t.csv", ["@a"], [["=1+1", "-x 1", "-1", -2.5, "<b>", "\udcff"]])
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert lines == ["'@a", "'=1+1,'-x 1,-1,-2.5,<b>,\\udcff"]


def test_what_an_earlier_race_ran_ahead_is_no_waste_of_a_later_one(tmp_path):
    store = Store(tmp_path)
    store.journal("select").append(record(5, Status.SOLVED, 3)._replace(early=True), {})
    evaluator = Evaluator(
        InlinePool(RunContext(None, store)), "select", objective=Objective(), cutoff=5
    )
    assert evaluator.costs([RunRequest("c", "i", 1, 1, {})])[0].capped
    assert evaluator.scheduler.wasted_seconds == 0
