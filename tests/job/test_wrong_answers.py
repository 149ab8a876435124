import itertools

import pytest
from toy import EASY, HARD, INTERMEDIATE, PCS, Toy

from smac_racing import Outcome, Status, tune
from smac_racing.aclib.pcs import parse_pcs
from smac_racing.evaluation.answers import AnswerChecker, ReportedAnswer


class Cheat(Toy):
    """With `cheat` on, it answers at once and wrongly on the given instances."""

    def __init__(self, where):
        super().__init__()
        self.where = where

    def run(self, config, instance, seed, cutoff):
        if config["cheat"] == "off":
            return super().run(config, instance, seed, cutoff)
        return Outcome(Status.SOLVED, 1e-5, answer="UNSAT" if instance in self.where else "SAT")


@pytest.mark.parametrize("configurator", ["roar", "paramils"])
@pytest.mark.parametrize("validation", ["te-se", "te-pri", "te-cri"])
@pytest.mark.parametrize("where", [EASY + INTERMEDIATE + HARD, INTERMEDIATE + HARD, HARD[-1:]])
def test_a_cheat_is_never_recommended(configurator, validation, where):
    result = tune(
        Cheat(where),
        parse_pcs(PCS + "cheat categorical {off, on} [off]", "cheat.pcs"),
        EASY,
        intermediate=INTERMEDIATE,
        test=HARD,
        cutoff=5,
        budget_runs=150,
        configurator=configurator,
        validation=validation,
    )
    assert result.best["cheat"] == "off"
    assert result.disqualified
    assert all("UNSAT" in wrong_answer["reason"] for wrong_answer in result.disqualified.values())


@pytest.mark.parametrize(
    ("known", "reports", "wrong", "unsettled"),
    [
        ("SAT", [("a", "UNSAT"), ("default", "SAT")], {"a"}, False),
        ("SAT", [("a", "SAT"), ("default", "UNSAT")], {"default"}, False),
        (None, [("a", "UNSAT"), ("b", "SAT"), ("default", "SAT")], {"a"}, False),
        (None, [("a", "SAT", True), ("b", "UNSAT"), ("default", "UNSAT")], {"b", "default"}, False),
        (None, [("a", "SAT"), ("b", "UNSAT")], set(), True),
        (None, [("a", "SAT"), ("default", "SAT"), ("default", "UNSAT")], set(), True),
        (None, [("a", 100.0), ("b", 100.00001), ("c", "SAT")], set(), False),
        (None, [("a", 101.0), ("c", "SAT"), ("default", 100.0)], {"a"}, False),
        (None, [("a", 99.0, True), ("default", 100.0, True)], {"default"}, False),
        (100.0, [("a", "UNSAT"), ("b", "SAT"), ("c", 100.1)], {"a", "c"}, False),
        (None, [("a", 99.0), ("b", 100.0), ("default", "SAT")], set(), True),
        (None, [("a", 99.0), ("b", "SAT", True), ("default", 100.0)], {"a"}, False),
        (
            None,
            [("a", 9.0), ("b", 8.0), ("c", "SAT", True), ("default", "UNSAT")],
            {"default"},
            True,
        ),
        (None, [("a", None), ("b", "SAT")], {"a"}, False),
    ],
)
def test_what_is_wrong_does_not_depend_on_the_order_of_answers(known, reports, wrong, unsettled):
    for order in itertools.permutations(reports):
        answers = AnswerChecker("default", {} if known is None else {"i": known})
        for config, *answer in order:
            answers.add(ReportedAnswer(config, "i", 1, *answer))
        assert set(answers.wrong_answers()) == wrong
        assert answers.unsettled == ({"i"} if unsettled else set())
