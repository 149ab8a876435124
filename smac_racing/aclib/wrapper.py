"""How a wrapper is called, and what its result line means."""

from __future__ import annotations

import json
import math
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import takewhile
from typing import Any, NamedTuple

from smac_racing.aclib.solver import Solver
from smac_racing.runs import Config, Outcome, Status
from smac_racing.space import Space

NO_LIMIT = 2147483647  # as SMAC2 and ParamILS spell it

RESULT_PATTERN = (
    r"[Rr](?i:esult\s*(?:of|for)\s*"
    r"(?:(?:this\s*)?algorithm\s*run|ParamILS|SMAC|HAL|GPS|this\s*wrapper))\s*:"
)

# As printf writes a number in many locales.
COMMA_NUMBER = re.compile(r"[-+]?[0-9]+,[0-9]+([eE][-+]?[0-9]+)?")

ANSWERS = {"SAT": "SAT", "SATISFIABLE": "SAT", "UNSAT": "UNSAT", "UNSATISFIABLE": "UNSAT"}
_STATUSES = dict.fromkeys([*ANSWERS, "SUCCESS"], Status.SOLVED) | {
    "TIMEOUT": Status.TIMEOUT,
    "MEMOUT": Status.MEMOUT,
    "CRASHED": Status.CRASHED,
    "WRONG": Status.WRONG,
    "WRONG ANSWER": Status.WRONG,
    "ABORT": Status.ABORT,
}
_EXTRA = re.compile(
    r"(?<![\w-])(?:optimum=(?P<optimum>[-+]?(?:\d+,\d+(?![\d,.])|\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"
    r"|checked=(?P<checked>\w+))",
    re.IGNORECASE,
)


class Call(NamedTuple):
    """What a run is given, besides its configuration."""

    instance: str
    specifics: str
    seed: int
    cutoff: float
    solution: str = os.devnull  # a file for the solver to write and the checker to read


def spell_limit(limit: float) -> str:
    """A cutoff in plain decimals, which every language reads."""
    if limit >= NO_LIMIT:
        return str(NO_LIMIT)
    # Upwards, or a wrapper would call a run a timeout that is just within its cap.
    text = f"{limit:.9f}" if round(limit, 9) >= limit else f"{limit + 1e-9:.9f}"
    return text.rstrip("0").rstrip(".")


def arguments(solver: Solver, space: Space, config: Config) -> list[str]:
    """The words that pass a configuration to the solver."""
    values = space.spell(config)
    if solver.call_form != "template":  # some wrappers read values by position
        values = dict(sorted(values.items()))
    return parameter_words(solver, values)


def parameter_words(solver: Solver, values: Mapping[str, str]) -> list[str]:
    form = solver.parameter_format if solver.call_form == "template" else Solver.parameter_format
    # Splitting first keeps a name that holds "{value}" as it is.
    return [
        value.join([piece.replace("{name}", name) for piece in pieces])
        for name, value in values.items()
        for pieces in _format_words(form)
    ]


@cache
def _format_words(form: str) -> list[list[str]]:
    return [word.split("{value}") for word in shlex.split(form)]


def command(solver: Solver, space: Space, config: Config, call: Call) -> list[str]:
    """The whole call of a wrapper, in the classic or the AClib 2 form."""
    cutoff, seed = spell_limit(call.cutoff), str(call.seed)
    if solver.call_form == "aclib2":
        head = ["--instance", call.instance, "--cutoff", cutoff, "--seed", seed, "--config"]
    else:
        length = spell_limit(solver.cutoff_length)
        head = [call.instance, call.specifics or "0", cutoff, length, seed]
    return [*solver.algo, *head, *arguments(solver, space, config)]


def read_result(
    lines: Sequence[str], measured_seconds: float, seed: int | None = None
) -> tuple[Outcome, str]:
    """The last valid result line as an outcome, or else a crash and the reason for it."""
    outcomes, fault = [], "it printed no result line, such as 'Result of this algorithm run: ...'"
    for line in lines:
        try:
            outcomes.append(_read_line(line, measured_seconds, seed))
        except (ValueError, OverflowError, RecursionError) as error:
            fault = f"its result line is not valid: {error}"
    if not outcomes:
        return Outcome(Status.CRASHED, 0.0), fault
    last = outcomes[-1]
    if last.status is Status.SOLVED and not last.runtime >= 0:
        return last, f"it reported a runtime of {last.runtime}"
    return last, ""


def _read_line(line: str, measured_seconds: float, seed: int | None) -> Outcome:
    prefix = re.search(RESULT_PATTERN, line)
    if prefix is None:
        raise ValueError("it has no known prefix")
    body = line[prefix.end() :].strip()
    if body.startswith("{"):
        fields = {"runtime": measured_seconds} | json.JSONDecoder().raw_decode(body)[0]
    else:
        fields = _classic_fields(body, seed, gps="GPS" in prefix[0].upper())
    extras = _EXTRA.finditer(str(fields.get("misc", "")))
    return _outcome(
        {str(each.lastgroup): each[each.lastindex or 0].replace(",", ".") for each in extras}
        | fields
    )


def _classic_fields(body: str, seed: int | None, *, gps: bool) -> dict[str, Any]:
    names = (
        ["status", "runtime", "cost"] if gps else ["status", "runtime", "runlength", "cost", "seed"]
    )
    cells = [cell.strip() for cell in body.split(",", len(names))]
    spaced = re.split(r",\s+", body, maxsplit=len(names))
    if len(spaced) >= len(names) and any(map(COMMA_NUMBER.fullmatch, spaced[1:4])):
        cells = [
            cell.replace(",", ".") if COMMA_NUMBER.fullmatch(cell) else cell for cell in spaced
        ]
    elif not gps and _seed_comes_late(body, seed):
        raise ValueError("a decimal comma seems to split a number. Print it with LC_ALL=C")
    if len(cells) < len(names):
        raise ValueError(f"it has {len(cells)} fields, where {', '.join(names)} are needed")
    return dict(zip([*names, "misc"], cells, strict=False))


def _seed_comes_late(body: str, seed: int | None) -> bool:
    """Whether the run's seed follows more whole numbers than the line has fields for."""
    cells = [cell.strip() for cell in body.split(",", 8)[1:]]
    numbers = list(takewhile(lambda cell: cell.removeprefix("-").isdigit(), cells))
    return str(seed) in numbers[4:] and numbers[3] != str(seed)


def _outcome(fields: Mapping[str, Any]) -> Outcome:
    word = " ".join(str(fields.get("status")).upper().replace("_", " ").split())
    if word not in _STATUSES:
        raise ValueError(f"the status {word[:40]!r} is none of {', '.join(_STATUSES)}")
    status = _STATUSES[word]
    runtime = _number(fields, "runtime")
    if status is not Status.SOLVED and not 0 <= (runtime or 0.0) < math.inf:
        runtime = 0.0
    if runtime is None:
        runtime = math.nan if status is Status.SOLVED else 0.0
    quality = _number(fields, "cost" if "cost" in fields else "quality")
    outcome = Outcome(status, runtime, finite(quality), finite(_number(fields, "runlength")))
    if status is not Status.SOLVED:
        return outcome
    optimum = finite(_number(fields, "optimum"))
    answer = ANSWERS.get(word) if optimum is None or "UNSAT" in word else optimum
    checked = str(fields.get("checked")).lower() in ("true", "yes", "1")
    return replace(outcome, answer=answer, checked=checked)


def _number(fields: Mapping[str, Any], key: str) -> float | None:
    value = fields.get(key)
    if value is None or str(value).lower() in ("", "none", "null", "na"):
        return None
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ValueError(f"the {key} {str(value)[:40]!r} is not a number") from None


def finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None
