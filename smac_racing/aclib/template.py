"""Command templates, which call a solver or a checker with no wrapper and no shell."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from pathlib import PurePath

from smac_racing.aclib.solver import Solver
from smac_racing.aclib.wrapper import (
    COMMA_NUMBER,
    NO_LIMIT,
    Call,
    finite,
    parameter_words,
    spell_limit,
)
from smac_racing.errors import InputError, JobError
from smac_racing.runs import Config, Outcome, Status
from smac_racing.space import Space

PARAMETERS = "{params}"

_PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_]\w*|param:[^{}]+)\}")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?")
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*([eE][-+]?[0-9]+)?")
_RUN_NAMES = (
    "instance",
    "specifics",
    "seed",
    "cutoff",
    "whole_cutoff",
    "cutoff_length",
    "threads",
    "solution",
)
_CHECKER_NAMES = (*_RUN_NAMES, "output", "answer", "quality")
_PATTERN_NAMES = ("solved", "sat", "unsat", "quality", "optimum")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish")


def command(solver: Solver, space: Space, config: Config, call: Call) -> list[str]:
    """The solver's words. One that names an inactive parameter is left out."""
    spelt = space.spell(config)
    values = _run_values(solver, call) | {f"param:{name}": text for name, text in spelt.items()}
    placed = _placeholders(solver.algo)
    rest = {name: text for name, text in spelt.items() if f"param:{name}" not in placed}
    words = []
    for word in solver.algo:
        if word == PARAMETERS:
            words += parameter_words(solver, rest)
        elif _placeholders([word]) <= values.keys():
            words.append(_fill(word, values))
    return words


def passes_cutoff(solver: Solver) -> bool:
    return bool(_placeholders(solver.algo) & {"cutoff", "whole_cutoff"})


def passes_instance(solver: Solver) -> bool:
    named = _placeholders(solver.algo) & {"instance", "specifics"}
    return solver.call_form != "template" or bool(named)


def checker_command(solver: Solver, call: Call, outcome: Outcome, stdout_file: str) -> list[str]:
    claims = {"answer": outcome.answer, "quality": outcome.quality, "output": stdout_file}
    values = _run_values(solver, call)
    values |= {name: "" if claim is None else str(claim) for name, claim in claims.items()}
    return [_fill(word, values) for word in solver.checker]


def _run_values(solver: Solver, call: Call) -> dict[str, str]:
    return {
        "instance": call.instance,
        "specifics": call.specifics,
        "seed": str(call.seed),
        "cutoff": spell_limit(call.cutoff),
        "whole_cutoff": str(math.ceil(min(call.cutoff, NO_LIMIT))),
        "cutoff_length": spell_limit(solver.cutoff_length),
        "threads": str(solver.solver_threads),
        "solution": call.solution,
    }


def _fill(word: str, values: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda match: values[match[1]], word)


def _placeholders(words: Sequence[str]) -> set[str]:
    return {name for word in words for name in _PLACEHOLDER.findall(word)}


def patterns(solver: Solver) -> dict[str, str]:
    """The output patterns that the scenario gives, by the first word of their keys."""
    given = {name: getattr(solver, f"{name}_pattern") for name in _PATTERN_NAMES}
    return {name: pattern for name, pattern in given.items() if pattern}


def read_result(
    solver: Solver, exit_code: int, lines: Mapping[str, Sequence[str]], seconds: float
) -> tuple[Outcome, str]:
    """The outcome, given the lines that match each of `patterns`, and the reason for a crash."""
    quality = _last_number(solver.quality_pattern, lines.get("quality", ()))
    optimum = _last_number(solver.optimum_pattern, lines.get("optimum", ()))
    quality = optimum if quality is None else quality
    unsat_lines = lines.get("unsat", ())
    unsat = exit_code in solver.unsat_exit_codes or bool(unsat_lines)
    # SATISFIABLE also matches in UNSATISFIABLE.
    sat = exit_code in solver.sat_exit_codes or bool({*lines.get("sat", ())} - {*unsat_lines})
    codes = (*solver.solved_exit_codes, *solver.sat_exit_codes, *solver.unsat_exit_codes)
    if codes or patterns(solver).keys() - {"quality"}:
        solved = (
            sat or unsat or exit_code in codes or bool(lines.get("solved")) or optimum is not None
        )
    else:
        solved = exit_code == 0
    if sat and unsat:
        return Outcome(Status.CRASHED, seconds), "it answered both SAT and UNSAT"
    if exit_code < 0:
        return Outcome(Status.CRASHED, seconds, quality), ""
    if not solved:
        return Outcome(Status.CRASHED, seconds, quality), "no exit code or pattern says solved"
    answer = "UNSAT" if unsat else optimum if optimum is not None else "SAT" if sat else None
    return Outcome(Status.SOLVED, seconds, quality, answer=answer), ""


def _last_number(pattern: str | None, lines: Sequence[str]) -> float | None:
    for line in reversed(lines):
        if pattern and (match := re.search(pattern, line, re.MULTILINE)):
            try:
                return finite(float(_written_number(match)))
            except (TypeError, ValueError):
                continue
    return None


def _written_number(match: re.Match[str]) -> str:
    """The first group, which may end at a comma inside the number, or hold one."""
    line, (start, end) = match.string, match.span(1)
    written = _NUMBER.match(line, start) if match[1] else None
    is_cell = line[:start].endswith((",", "(", "[")) or line[end : match.end()].startswith(",")
    text = written[0].rstrip(",.") if written and not is_cell else match[1]
    if _THOUSANDS.fullmatch(text):
        if text.count(",") > 1 or "." in text:
            return text.replace(",", "")
        raise JobError(
            f"the solver printed {text}, whose comma may mark decimals or thousands. Have it print "
            "plain numbers, as with LC_ALL=C, and repeat the command"
        )
    return text.replace(",", ".") if COMMA_NUMBER.fullmatch(text) else match[1]


def validate(solver: Solver, parameters: Collection[str]) -> None:
    """Raise InputError for every fault in the scenario's templates and patterns."""
    faults = _pattern_faults(solver) + _word_faults("checker", solver.checker, _CHECKER_NAMES)
    faults += _shell_faults("checker", solver.checker)
    if solver.call_form == "template":
        own = [f"param:{name}" for name in parameters]
        words = [word for word in solver.algo if word != PARAMETERS]
        faults += _word_faults("algo", words, _RUN_NAMES, own)
        if PARAMETERS not in solver.algo and (left := set(own) - _placeholders(words)):
            name = min(left).removeprefix("param:")
            faults.append(f"algo never passes the parameter {name}. Add {PARAMETERS} to it")
        faults += _shell_faults("algo", solver.algo) + _format_faults(solver.parameter_format)
    if faults:
        raise InputError.joining([InputError(fault) for fault in faults])


def _word_faults(
    key: str, words: Sequence[str], names: Sequence[str], parameters: Sequence[str] = ()
) -> list[str]:
    known = ", ".join(f"{{{name}}}" for name in names)
    if key == "algo":
        known += f", {{param:NAME}} for a parameter, or {PARAMETERS} as a word of its own"
    unknown = sorted(_placeholders(words) - {*names, *parameters})
    return [f"{key} has the unknown placeholder {{{name}}}. Use {known}" for name in unknown]


def _shell_faults(key: str, words: Sequence[str]) -> list[str]:
    for place, word in enumerate(words):
        if PurePath(word).name in _SHELLS:
            options = list(takewhile(lambda option: option.startswith("-"), words[place + 1 :]))
            script = words[place + 1 + len(options) :][:1]
            if any(re.fullmatch("-[a-z]*c[a-z]*", each) for each in options) and _placeholders(
                script
            ):
                return [
                    f"{key} puts a placeholder inside a shell script, which would run it as code. "
                    """Pass it as an argument: sh -c 'solver "$1"' sh {instance}"""
                ]
    return []


def _format_faults(form: str) -> list[str]:
    try:
        names = _placeholders(shlex.split(form))
    except ValueError as error:
        return [f"parameter_format cannot be split into words: {error}"]
    if names - {"name"} != {"value"}:
        return ["parameter_format must hold {value}, and may hold {name}, as in --{name}={value}"]
    return []


def _pattern_faults(solver: Solver) -> list[str]:
    faults = []
    for name, pattern in (patterns(solver) | {"retry": solver.retry_pattern or ""}).items():
        try:
            groups = re.compile(pattern).groups
        except re.error as error:
            faults.append(f"{name}_pattern is not a regular expression: {error}")
            continue
        if name in ("quality", "optimum") and not groups:
            faults.append(rf"{name}_pattern needs a group around the number, as in cost (\S+)")
    return faults
