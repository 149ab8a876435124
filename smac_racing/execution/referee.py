"""Finds wrong answers, by comparing runs with known answers and with each other."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

Answer = str | float
"""SAT, UNSAT or an optimum, which is a minimum."""


class Claim(NamedTuple):
    """What a run said about its instance. No answer means that a checker refuted it."""

    config_id: str
    instance: str
    seed: int
    answer: Answer | None
    checked: bool = False


class Offence(NamedTuple):
    instance: str
    seed: int
    reason: str


class Referee:
    """A known answer settles a disagreement; else a checked solution; else the default's answer.

    Rulings depend on the claims heard and not on their order, so a later and better witness can
    clear a configuration.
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
        self._claims: dict[str, dict[tuple[str, Answer | None, bool], Claim]] = defaultdict(dict)
        self._answers: dict[str, set[Answer]] = defaultdict(set)
        self._offences: dict[str, dict[str, Offence]] = defaultdict(dict)
        self.unsettled: set[str] = set()  # instances

    def hear(self, claim: Claim) -> None:
        claims, key = self._claims[claim.instance], (claim.config_id, claim.answer, claim.checked)
        if key in claims:
            return
        claims[key] = claim
        if claim.answer is not None:
            self._answers[claim.instance].add(claim.answer)
        if claim.instance in self._known:
            self._rule([claim], self._known[claim.instance], "the known answer")
        elif self._agree(self._answers[claim.instance]):
            self._rule([claim], None, "")
        else:
            self._settle(claim.instance)

    def convict(self, config_id: str, offence: Offence) -> None:
        """Adopt the ruling of a referee that heard more claims than it passed on."""
        self._offences[config_id].setdefault(offence.instance, offence)

    def claims(self, config_ids: Iterable[str] | None = None) -> list[Claim]:
        wanted = None if config_ids is None else set(config_ids)
        heard = (claim for claims in self._claims.values() for claim in claims.values())
        return [claim for claim in heard if wanted is None or claim.config_id in wanted]

    def offence(self, config_id: str) -> Offence | None:
        """Why a configuration is disqualified, if it is."""
        offences = self._offences.get(config_id)
        return min(offences.values()) if offences else None

    def rules_out(self, config_id: str, instance: str) -> bool:
        """Whether a configuration's answer on this instance is wrong."""
        return instance in self._offences.get(config_id, ())

    def offenders(self) -> dict[str, Offence]:
        return {key: min(found.values()) for key, found in sorted(self._offences.items()) if found}

    def _settle(self, instance: str) -> None:
        claims = list(self._claims[instance].values())
        for claim in claims:
            self._offences.get(claim.config_id, {}).pop(instance, None)
        answered = [(claim, claim.answer) for claim in claims if claim.answer is not None]
        checked = {answer for claim, answer in answered if claim.checked}
        defaults = {answer for claim, answer in answered if claim.config_id == self._default_id}
        # A checked solution refutes every higher optimum, checked or not.
        checked = {min(_optima(checked))} if _optima(checked) else checked
        if checked == {"SAT"}:
            defaults.discard("UNSAT")
        self.unsettled.discard(instance)
        for source, answers in (("a checked solution", checked), ("the default's", defaults)):
            if answers and self._agree(answers):
                truth = min(_optima(answers), default=min(answers, key=str))
                self._rule(claims, truth, source)
                # That there is a solution does not say which optimum is right.
                if truth != "SAT" or self._agree(self._answers[instance] - {"UNSAT"}):
                    return
        self.unsettled.add(instance)
        self._rule(claims, None, "")

    def _rule(self, claims: Iterable[Claim], truth: Answer | None, source: str) -> None:
        for config_id, instance, seed, answer, _ in claims:
            if answer is None:
                reason = "the wrapper or the checker refuted its answer"
            elif truth is not None and not self._agree({answer, truth}):
                reason = f"it answered {answer}, but {source} is {truth}"
            else:
                continue
            self._offences[config_id].setdefault(instance, Offence(instance, seed, reason))

    def _agree(self, answers: set[Answer]) -> bool:
        optima = _optima(answers)
        words = {answer if isinstance(answer, str) else "SAT" for answer in answers}
        margin = {"rel_tol": self._tolerance, "abs_tol": self._tolerance}
        return len(words) <= 1 and (not optima or math.isclose(min(optima), max(optima), **margin))


def _optima(answers: Iterable[Answer]) -> list[float]:
    return [answer for answer in answers if not isinstance(answer, str)]
