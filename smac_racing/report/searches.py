"""The configurator runs over time, and the runs that went wrong."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

from smac_racing.analysis.stored import StoredJob
from smac_racing.formatting import duration
from smac_racing.report.axes import number
from smac_racing.report.blocks import Block, Code, Folded, Heading, Plots, Table, Text
from smac_racing.report.pairing import cost_name
from smac_racing.report.plot import Axis, Plot, Point, thinned
from smac_racing.runs import Status
from smac_racing.store.journal import Record

MOST_STEPS = 5000  # in a plot, of all configurator runs together
MOST_SHOWN = 20  # crashes, and wrong answers


def searches(job: StoredJob) -> Iterator[Block]:
    if not job.searches:
        return
    by_time = _progress(job, "cpu_seconds", "Solver time (s)")
    yield Plots([by_time, _progress(job, "runs", "Solver runs")])
    header = "Run", "State", "Solver runs", "Solver time", "Own CPU", "Incumbents", "Seed"
    rows = [
        (
            search["name"],
            "finished" if search["finished"] else f"{search['done']:.0%}",
            f"{search['runs']:,}",
            duration(search["cpu_seconds"]),
            duration(search["own_cpu_seconds"]),
            len(search["trajectory"]),
            search["seed"],
        )
        for search in job.searches
    ]
    yield Table(header, rows, range(2, 7))


def _progress(job: StoredJob, clock: Literal["cpu_seconds", "runs"], label: str) -> Plot:
    plot = Plot(
        f"Incumbents by {label.removesuffix(' (s)').lower()}",
        Axis(label, log=True),
        Axis(cost_name(job.objective), log=job.objective.has_ratios),
        "The mean of the runs it had by then, so it can rise.",
    )
    crash = job.objective.crash_cost / max(2, *(search["runs"] for search in job.searches))
    for style, search in enumerate(job.searches):
        points = [
            Point(step[clock], cost, f"{search['name']}, incumbent {count}: {number(cost, 4)}")
            for count, step in enumerate(search["trajectory"], 1)
            if (cost := step["cost"]) is not None and cost < crash
        ]
        if kept := thinned(points, max(2, MOST_STEPS // len(job.searches))):
            plot.line(search["name"], [*kept, Point(search[clock], kept[-1].y)], style, steps=True)
    return plot


def troubles(job: StoredJob) -> Iterator[Block]:
    names = {key: name for name, key in job.ids.items()}
    crashes = [r for r in job.records if r.outcome.status in (Status.CRASHED, Status.MEMOUT)]
    if job.records and not (crashes or job.wrong_answers):
        yield Text(f"None of the {len(job.records):,} stored runs crashed or was found wrong.")
    if job.wrong_answers:
        yield Heading(
            f"Disqualified for a wrong answer: {len(job.wrong_answers):,} configuration(s)"
        )
        named_first = sorted(job.wrong_answers.items(), key=lambda item: item[0] not in names)
        for key, wrong_answer in named_first[:MOST_SHOWN]:
            yield _wrong_answer(names.get(key, key), wrong_answer)
    if crashes:
        yield Heading(f"Crashed or out of memory: {len(crashes):,} of {len(job.records):,} runs")
        counts = Counter(record.config_id for record in crashes)
        first = {record.config_id: record for record in reversed(crashes)}
        for key in sorted(counts, key=lambda key: (key not in names, -counts[key]))[:MOST_SHOWN]:
            yield _crash(names.get(key, key), first[key], counts[key])
        yield Text(
            f"One run is shown for each of up to {MOST_SHOWN} configurations. A finished job's "
            "runs.csv has them all, and configurations.csv has the values behind each id."
        )


def _wrong_answer(name: str, wrong_answer: dict[str, Any]) -> Folded:
    blocks: list[Block] = [Text(f"The seed was {wrong_answer['seed']}.")]
    if command := wrong_answer.get("command"):
        blocks.append(Code("To repeat it", command))
    return Folded(f"{name}: on {wrong_answer['instance']} {wrong_answer['reason']}", blocks)


def _crash(name: str, record: Record, count: int) -> Folded:
    outcome = record.outcome
    blocks: list[Block] = [Text(f"In {record.scope}, on {record.host}, with seed {record.seed}.")]
    if outcome.command:
        blocks.append(Code("To repeat it", outcome.command))
    if outcome.output:
        blocks.append(Code("The end of its output", outcome.output))
    others = f", and {count - 1:,} more of its runs" * (count > 1)
    return Folded(f"{name}: {outcome.status.value} on {record.instance}{others}", blocks)
