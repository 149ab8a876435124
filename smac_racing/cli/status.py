"""Show how far a running, stopped or finished job has come."""

from __future__ import annotations

import argparse
import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from smac_racing.cli.progress import progress_line
from smac_racing.cli.summary import summary
from smac_racing.evaluation.selection import stage_line
from smac_racing.formatting import duration
from smac_racing.job.progress import snapshot
from smac_racing.job.result import Result
from smac_racing.runs import Config
from smac_racing.store.documents import RESULT, WORKERS, SearchFile
from smac_racing.store.folder import Store

SHOWN_SEARCHES = 20


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="smac-racing status", description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path, help="the job's output folder")
    parser.add_argument("--json", action="store_true", help="print JSON")
    args = parser.parse_args(argv)

    store = Store.open(args.folder)
    now = snapshot(store)
    finished = now is not None and now.phase == "finished"
    state = "running" if store.in_use() else "finished" if finished else "stopped"
    workers = store.read(WORKERS) if state == "running" else None
    if args.json:
        facts = asdict(now) | {"incumbent": _incumbent(now.searches)} if now else {}
        print(json.dumps({"state": state, "workers": workers, **facts}))
        return 0
    print(f"The job is {state}." + " Repeat its command to resume it." * (state == "stopped"))
    if workers:
        print(_workers_lines(workers))
    if finished and (result := Result.read(store)):
        print(summary(result, args.folder))
    elif finished:
        print(f"Its {RESULT} is gone. Repeat its command to have that written again.")
    elif now is not None:
        print(progress_line(now) if state == "running" else f"{now.phase}: {now.done:.0%}")
        print(f"Last news: {duration(round(time.time() - now.updated))} ago")
        for search in now.searches[:SHOWN_SEARCHES]:
            costs = [step["cost"] for step in search["trajectory"] if step["cost"] is not None]
            best = f", incumbent's cost {costs[-1]:.4g}" if costs else ""
            print(f"  {search['name']}: {search['done']:.0%}, {search['runs']} target runs{best}")
        if len(now.searches) > SHOWN_SEARCHES:
            print(f"  and {len(now.searches) - SHOWN_SEARCHES} more configurator runs")
        if line := _recommendation(store, now.searches):
            print(line)
        if now.stages:
            print(stage_line(now.stages[-1]))
    return 0


def _incumbent(searches: Sequence[SearchFile]) -> Config | None:
    """A climb's. Configurator runs have one each, and only a race can choose among them."""
    climbs = [each for each in searches if each["configurator"] == "climb" and each["trajectory"]]
    return climbs[-1]["trajectory"][-1]["config"] if climbs else None


def _recommendation(store: Store, searches: Sequence[SearchFile]) -> str | None:
    config, job = _incumbent(searches), store.job()
    if config is None or job is None:
        return None
    default = job["default"]
    changes = [f"{name}={value}" for name, value in config.items() if value != default.get(name)]
    return f"Best so far, not yet tested: {' '.join(changes) or 'the default'}"


def _workers_lines(workers: dict[str, Any]) -> str:
    present = f"Workers: {workers['slots']} slot(s) on {workers['hosts']} host(s)"
    refused = (f"  not using {refusal}" for refusal in workers["refused"])
    return "\n".join([present if workers["slots"] else "Waiting for workers.", *refused])
