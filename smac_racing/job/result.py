"""What a job or a race ends with. docs/reference/output.md describes each field."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from itertools import count
from typing import Any

from smac_racing.files import write_json
from smac_racing.job.verdict import Comparison
from smac_racing.job.wording import verdict_sentence
from smac_racing.objective import Objective
from smac_racing.runs import Config, plain_value
from smac_racing.store.documents import FORMAT, RESULT, RESULTS, StageEntry
from smac_racing.store.folder import Store

DEFAULT = "default"
NOT_THE_DEFAULT = "default (given)"  # for a candidate that only has its name


@dataclass(frozen=True, kw_only=True)
class Result:
    """The content of result.json. Only `measured` differs between repeats of a job."""

    format: int = FORMAT
    validation: str
    seed: int
    objective: str
    winner: str
    recommended: str | None  # the winner's name or "default"; None if both answered wrongly
    arguments: dict[str, str] = field(default_factory=dict)  # by name, for a shell
    test: Comparison = field(default_factory=Comparison)
    advice: str | None = None  # what would settle an inconclusive verdict
    stopped: str
    candidates: dict[str, Config]
    default: Config | None = None
    origins: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    eliminated: dict[str, int]
    disqualified: dict[str, dict[str, Any]] = field(default_factory=dict)
    unsettled: list[str] = field(default_factory=list)
    stages: list[StageEntry] = field(default_factory=list, repr=False)
    cpu_seconds: dict[str, float]
    refinement: dict[str, Any] | None = field(default=None, repr=False)  # in results of 0.2
    notes: list[str] = field(default_factory=list)
    measured: dict[str, Any] = field(default_factory=dict)

    @property
    def best(self) -> Config | None:
        """The parameter values to use."""
        if self.recommended is None:
            return None
        return self.candidates[self.winner] if self.recommended == self.winner else self.default

    @property
    def verdict(self) -> str:
        """The winner against the default, in a sentence and its caveats."""
        test, winner = self.test, self.winner
        if winner in self.disqualified:
            return f"{winner} gave a wrong answer and is disqualified."
        if winner == DEFAULT and self.candidates[winner] == self.default:
            return "inconclusive: nothing was found to put against the default."
        if test.default is None or test.winner is None:
            return f"{winner} was not tested against a default."
        return verdict_sentence(winner, test, Objective(self.objective))

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1, default=plain_value)

    def write(self, store: Store) -> None:
        """An earlier, different result moves to results/ rather than being overwritten."""
        earlier, content = store.read(RESULT), json.loads(self.to_json())
        if earlier is not None and earlier | {"measured": None} != content | {"measured": None}:
            copies = (store.folder / RESULTS / f"{number}.json" for number in count(1))
            write_json(next(copy for copy in copies if not copy.exists()), earlier)
        store.write(RESULT, content)

    @classmethod
    def read(cls, store: Store) -> Result | None:
        if not (content := store.read(RESULT, cls)):
            return None
        interval = content["test"]["interval"]
        content["test"] = Comparison(**content["test"] | {"interval": interval and tuple(interval)})
        return cls(**content)


def recommend(
    winner: str, test: Comparison, *, wrong: tuple[bool, bool] = (False, False)
) -> str | None:
    """`wrong` says whether the winner and the default have been shown wrong."""
    winner_wrong, default_wrong = wrong
    if winner_wrong:
        return None if default_wrong else DEFAULT
    test = Comparison(**test.fallback) if test.fallback else test
    if default_wrong or test.winner is None or test.default is None:
        return winner
    return winner if test.winner < test.default else DEFAULT
