"""A result in words."""

from __future__ import annotations

import shlex
from pathlib import Path

from smac_racing.formatting import duration
from smac_racing.job.result import DEFAULT, Result
from smac_racing.job.wording import FOLDER

SHOWN_DISQUALIFIED = 5


def summary(result: Result, folder: Path | None = None) -> str:
    lines = [f"Verdict: {result.verdict}"]
    test = result.test
    if test.default is not None:
        lines.append(f"Test: {test.runs} runs each on {test.instances} instances ({test.source})")
        means = {"default": test.default, "winner": test.winner, "initial": test.initial}
        lines += [
            f"  {role:8}mean cost {means[role]:<12.6g}solved {solved} of {test.runs}"
            for role, solved in test.solved.items()
        ]
    if result.advice:
        place = shlex.quote(str(folder)) if folder else FOLDER
        lines.append(f"Next: {result.advice.replace(FOLDER, place)}")
    if result.stages:
        lines.append(
            f"Race: {result.validation}, {len(result.candidates)} candidates, "
            f"{len(result.stages)} stages, stopped at: {result.stopped}"
        )
    for name, wrong_answer in list(result.disqualified.items())[:SHOWN_DISQUALIFIED]:
        lines.append(
            f"Disqualified: {name}: on {wrong_answer['instance']} {wrong_answer['reason']}"
        )
    if len(result.disqualified) > SHOWN_DISQUALIFIED:
        lines.append(f"Disqualified: {len(result.disqualified) - SHOWN_DISQUALIFIED} more")
    lines.append(_cpu_line(result))
    if crashes := result.measured.get("crashes"):
        lines.append(f"Crashes: {crashes:.0f} runs; runs.csv has the commands that repeat them")
    lines += [f"Note: {note}" for note in result.notes]
    if doubt := result.measured.get("timing_doubt"):
        lines.append(f"Warning: {doubt}")
    lines.append(f"Recommended: {result.recommended or 'neither'}")
    label = "" if result.recommended == result.winner else " (not recommended)"
    lines.append(f"Winner: {result.winner}{label}")
    if result.winner in result.arguments and result.winner not in (DEFAULT, *result.disqualified):
        lines.append(result.arguments[result.winner])
    return "\n".join(lines)


def _cpu_line(result: Result) -> str:
    parts = [f"{phase} {duration(time)}" for phase, time in result.cpu_seconds.items() if time]
    for key, label in (
        ("configurator_seconds", "the configurators' own"),
        ("wasted_seconds", "run ahead in vain"),
    ):
        if seconds := result.measured.get(key):
            parts.append(f"{label} {duration(seconds)}")
    measured = result.measured.get("stored_cpu_seconds")
    total = (
        f"; all stored runs, as measured with start-up, {duration(measured)}" if measured else ""
    )
    return f"CPU: {', '.join(parts) or 'none'}{total}"
