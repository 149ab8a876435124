"""The first screen: the verdict, its figures and the arguments to paste."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from smac_racing.analysis.stored import StoredJob
from smac_racing.job.progress import snapshot
from smac_racing.job.result import DEFAULT, Result
from smac_racing.job.wording import caveats
from smac_racing.report.axes import number
from smac_racing.report.blocks import Block, Code, Folded, Text
from smac_racing.report.pairing import cost_name


@dataclass(frozen=True)
class Headline:
    verdict: str
    tone: str  # "better", "worse" or "open"
    tiles: list[tuple[str, str, str]] = field(default_factory=list)  # label, figure, detail
    blocks: list[Block] = field(default_factory=list)


def headline(job: StoredJob) -> Headline:
    result = job.result
    if result is None:
        return _unfinished(job)
    tone = result.test.verdict if result.test.verdict in ("better", "worse") else "open"
    tone = "worse" if result.winner in result.disqualified else tone
    verdict = result.verdict.replace("inconclusive:", "Inconclusive:", 1)
    tiles = _tiles(job, result)
    warnings = caveats(result.test, job.objective) if job.winner is not None else []
    if tiles and not result.test.out_of_reach:  # the tiles and the warnings have the rest
        verdict = re.sub(r" \((speedup|mean cost) .*", ".", verdict)
    notes = [Text(warning, True) for warning in warnings]
    notes += [Text(note) for note in filter(None, [result.advice, *result.notes])]
    if doubt := result.measured.get("timing_doubt"):
        notes.append(Text(str(doubt), True))
    return Headline(verdict, tone, tiles, [*_recommendation(job, result), *notes])


def _unfinished(job: StoredJob) -> Headline:
    now = snapshot(job.store)
    if now is None:
        return Headline("No tuning or race has been started here.", "open")
    text = f"It has done {now.done:.0%} of the {now.phase} phase. "
    text += "It is still running." if job.store.in_use() else "Repeat its command to resume it."
    if job.winner is not None:
        text += f" Below, the winner is {job.winner}, which leads so far."
    blocks: list[Block] = [Text(text)]
    if job.earlier_result:
        blocks.append(Text(f"An earlier command here ended with: {job.earlier_result.verdict}"))
    return Headline("The job has not finished, so there is no verdict yet.", "open", [], blocks)


def _tiles(job: StoredJob, result: Result) -> list[tuple[str, str, str]]:
    test, cost, tiles = result.test, cost_name(job.objective), []
    if test.default is None or test.winner is None:
        return []
    if test.speedup is not None and job.objective.has_ratios and job.winner is not None:
        detail = "too few instances for an interval"
        if test.interval:
            detail = "95% interval {:.2f}x to {:.2f}x".format(*test.interval)
        tiles.append(("Speedup", f"{test.speedup:.2f}x", detail))
    means = {"default": test.default, "winner": test.winner, "initial": test.initial}
    for role, solved in test.solved.items():
        if (mean := means[role]) is not None and (role != "winner" or job.winner is not None):
            detail = f"{solved} of {test.runs} runs solved"
            tiles.append((f"{role.title()}: {cost}", number(mean, 4), detail))
    return [*tiles, ("Tested on", f"{test.instances:,}", f"instances ({test.source})")]


def _recommendation(job: StoredJob, result: Result) -> list[Block]:
    winner, arguments = result.winner, result.arguments
    if result.recommended is None:
        return [Text("Use neither: the default gave a wrong answer too.", True)]
    if result.recommended == winner and job.winner is not None:
        return [Code(f"Recommended: {winner}. Its arguments", arguments[winner])]
    blocks: list[Block] = [Code("Recommended: the default. Its arguments", arguments[DEFAULT])]
    if job.winner is not None:
        blocks.append(Folded(f"The arguments of {winner}", [Code(winner, arguments[winner])]))
    return blocks
