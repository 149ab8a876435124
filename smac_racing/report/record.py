"""What else was run, and what it takes to repeat the job."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime

from smac_racing.analysis.stored import StoredJob
from smac_racing.formatting import duration
from smac_racing.report.axes import number
from smac_racing.report.blocks import Block, Code, Folded, Plots, Table, Text
from smac_racing.report.pairing import cost_name
from smac_racing.report.plot import Axis, Plot, Point
from smac_racing.store.documents import HOSTS, VALIDATION


def validation(job: StoredJob) -> Iterator[Block]:
    scores = (job.store.read(VALIDATION) or {}).get("scores")
    if not scores:
        return
    cost = cost_name(job.objective)
    yield Text("From the latest validate command.")
    rows = [
        (s["instances"], s["name"], number(s["cost"], 4), f"{s['solved']}/{s['runs']}")
        for s in scores
    ]
    yield Table(("Instances", "Configuration", cost, "Runs solved"), rows, [2, 3])
    curves: dict[str, list[Point]] = {}
    for score in (each for each in scores if each["trajectory"] is not None):
        point = Point(score["seconds"], score["cost"], f"{score['name']}: {number(score['cost'])}")
        curves.setdefault(f"{score['trajectory']}, {score['instances']}", []).append(point)
    if any(len(points) > 1 for points in curves.values()):
        log = job.objective.has_ratios
        plot = Plot("Incumbents over time", Axis("Search time (s)", log=True), Axis(cost, log=log))
        for style, (name, points) in enumerate(curves.items()):
            plot.line(name, points, style, steps=True)
        yield Plots([plot])


def setup(job: StoredJob) -> Iterator[Block]:
    facts, origin = job.facts, job.facts["origin"]
    started = datetime.fromtimestamp(facts["started"], UTC)
    rows: list[tuple[str, object]] = [
        ("Objective", cost_name(job.objective)),
        ("Deterministic", "yes" if facts["deterministic"] else "no"),
        ("Space", f"{len(job.space.names)} parameters, {len(job.space.conditions)} conditional"),
        ("Seed", facts["seed"]),
        ("Latest start", f"{started:%Y-%m-%d %H:%M} UTC"),
    ]
    for name, instances, cutoff in job.sets.values():
        rows.append((f"{name.title()} instances", f"{len(instances)}; cutoff: {duration(cutoff)}"))
    if job.result:
        spent = job.result.cpu_seconds.items()
        rows.append(("Solver time", ", ".join(f"{phase} {duration(s)}" for phase, s in spent)))
    rows.append(("Versions", ", ".join(map(" ".join, facts["versions"].items()))))
    rows.append(("Started on", f"{facts['machine']['host']} ({facts['machine']['system']})"))
    hosts = job.store.read(HOSTS) or {}
    rows += [(f"Worker host {name}", host["processor"]) for name, host in hosts.items()]
    yield Table((), rows)
    if origin:
        lines = "\n".join(f"{key} = {value}" for key, value in origin["values"].items())
        yield Folded("The scenario, flags included", [Code(origin["scenario_file"] or "", lines)])
    if job.winner is not None:
        default, winner = facts["default"], job.candidates[job.winner]
        values = [
            (name, old, "the same" if new == old else new)
            for name in job.space.names
            for old, new in [(default.get(name, "inactive"), winner.get(name, "inactive"))]
        ]
        values.sort(key=lambda row: row[2] == "the same")
        table = Table(("Parameter", "Default", job.winner), values)
        yield Folded("The parameter values of the default and the winner", [table])
