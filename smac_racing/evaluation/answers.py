"""Finds wrong answers, by comparing runs with known answers and with each other."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from smac_racing.runs import Outcome, Pair, RunKey, Status

Answer = str | float
"""SAT, UNSAT or an optimum, which is a minimum."""


class ReportedAnswer(NamedTuple):
    """What a run said about its instance. No answer means that a checker refuted it."""

    config_id: str
    instance: str
    seed: int
    answer: Answer | None
    checked: bool = False


class WrongAnswer(NamedTuple):
    instance: str
    seed: int
    reason: str


class AnswerChecker:
    """A known answer settles a disagreement; else a checked solution; else the default's answer.

    What is wrong depends on the answers added and not on their order, so later and better evidence
    can clear a configuration.
    """

    def __init__(
        self,
        default_id: str = "",
        known: Mapping[str, Answer] | None = None,
        tolerance: float = 1e-6,
    ) -> None:
        self._default_id = default_id
        self._known = known or {}
        self._tolerance = tolerance
        self._reports: dict[str, dict[tuple[str, Answer | None, bool], ReportedAnswer]] = (
            defaultdict(dict)
        )
        self._answers: dict[str, set[Answer]] = defaultdict(set)
        self._wrong: dict[str, dict[str, WrongAnswer]] = defaultdict(dict)
        self.unsettled: set[str] = set()  # instances

    def add(self, report: ReportedAnswer) -> None:
        reports, key = (
            self._reports[report.instance],
            (report.config_id, report.answer, report.checked),
        )
        if key in reports:
            return
        reports[key] = report
        if report.answer is not None:
            self._answers[report.instance].add(report.answer)
        if report.instance in self._known:
            self._mark_wrong([report], self._known[report.instance], "the known answer")
        elif self._agree(self._answers[report.instance]):
            self._mark_wrong([report], None, "")
        else:
            self._settle(report.instance)

    def add_outcome(self, run: RunKey, outcome: Outcome) -> None:
        if outcome.status is Status.WRONG:
            self.add(ReportedAnswer(*run, None))
        elif outcome.status is Status.SOLVED and outcome.answer is not None:
            self.add(ReportedAnswer(*run, outcome.answer, outcome.checked))

    def has(self, config_id: str, instance: str) -> bool:
        """Whether this configuration has answered on this instance."""
        return any(each.config_id == config_id for each in self._reports.get(instance, {}).values())

    def without_default(self) -> set[str]:
        """The instances with an answer that neither the list nor the default has given."""
        unknown = self._reports.keys() - self._known.keys()
        return {instance for instance in unknown if not self.has(self._default_id, instance)}

    def unconfirmed(self, config_id: str) -> list[Pair]:
        """Where this configuration's answer has only itself or its near twins behind it."""
        reports = (each for name in self.without_default() for each in self._reports[name].values())
        own = (each for each in reports if each.config_id == config_id)
        doubted = {r.instance: r.seed for r in own if not (r.checked and r.answer == "SAT")}
        return sorted(doubted.items())

    def add_wrong(self, config_id: str, wrong_answer: WrongAnswer) -> None:
        """Adopt the finding of a checker that saw more answers than it passed on."""
        self._wrong[config_id].setdefault(wrong_answer.instance, wrong_answer)

    def reports(self, config_ids: Iterable[str] | None = None) -> list[ReportedAnswer]:
        wanted = None if config_ids is None else set(config_ids)
        added = (report for reports in self._reports.values() for report in reports.values())
        return [report for report in added if wanted is None or report.config_id in wanted]

    def wrong_answer(self, config_id: str) -> WrongAnswer | None:
        """Why a configuration is disqualified, if it is."""
        wrong_answers = self._wrong.get(config_id)
        return min(wrong_answers.values()) if wrong_answers else None

    def is_wrong(self, run: RunKey) -> bool:
        """Whether this configuration's answer on this instance is wrong."""
        return run.instance in self._wrong.get(run.config_id, ())

    def wrong_answers(self) -> dict[str, WrongAnswer]:
        return {key: min(found.values()) for key, found in sorted(self._wrong.items()) if found}

    def _settle(self, instance: str) -> None:
        reports = list(self._reports[instance].values())
        for report in reports:
            self._wrong.get(report.config_id, {}).pop(instance, None)
        answered = [(report, report.answer) for report in reports if report.answer is not None]
        checked = {answer for report, answer in answered if report.checked}
        defaults = {answer for report, answer in answered if report.config_id == self._default_id}
        # A checked solution refutes every higher optimum, checked or not.
        checked = {min(_optima(checked))} if _optima(checked) else checked
        if checked == {"SAT"}:
            defaults.discard("UNSAT")
        self.unsettled.discard(instance)
        for source, answers in (("a checked solution", checked), ("the default's", defaults)):
            if answers and self._agree(answers):
                truth = min(_optima(answers), default=min(answers, key=str))
                self._mark_wrong(reports, truth, source)
                # That there is a solution does not say which optimum is right.
                if truth != "SAT" or self._agree(self._answers[instance] - {"UNSAT"}):
                    return
        self.unsettled.add(instance)
        self._mark_wrong(reports, None, "")

    def _mark_wrong(
        self, reports: Iterable[ReportedAnswer], truth: Answer | None, source: str
    ) -> None:
        for config_id, instance, seed, answer, _ in reports:
            if answer is None:
                reason = "the wrapper or the checker refuted its answer"
            elif truth is not None and not self._agree({answer, truth}):
                reason = f"it answered {answer}, but {source} is {truth}"
            else:
                continue
            self._wrong[config_id].setdefault(instance, WrongAnswer(instance, seed, reason))

    def _agree(self, answers: set[Answer]) -> bool:
        optima = _optima(answers)
        words = {answer if isinstance(answer, str) else "SAT" for answer in answers}
        margin = {"rel_tol": self._tolerance, "abs_tol": self._tolerance}
        return len(words) <= 1 and (not optima or math.isclose(min(optima), max(optima), **margin))


def _optima(answers: Iterable[Answer]) -> list[float]:
    return [answer for answer in answers if not isinstance(answer, str)]
