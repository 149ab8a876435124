import math

import pytest

from smac_racing import Objective, Outcome, Status
from smac_racing.csv_output import write_csv
from smac_racing.execution.journal import Record
from smac_racing.execution.memo import Memo
from smac_racing.execution.pool import InlinePool, Request, Station
from smac_racing.execution.runner import Runner
from smac_racing.execution.store import Store


def record(cap, status, runtime, ended=0.0):
    return Record("select", "c", "i", 1, cap, Outcome(status, runtime), "host", ended, False)


def answer(records, cap, objective="runtime"):
    memo = Memo(Objective(objective))
    memo.add(records)
    return memo.answer(Request("c", "i", 1, cap, {}))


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
    runner = Runner(InlinePool(Station(None, store)), "select", objective=Objective(), cutoff=5)
    assert runner.costs([Request("c", "i", 1, 1, {})])[0].capped
    assert runner.wasted_seconds == 0
