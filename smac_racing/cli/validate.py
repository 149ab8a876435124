"""Run given configurations on a set of instances, reusing a job's stored runs."""

from __future__ import annotations

import argparse
import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from smac_racing.aclib.candidates import read_candidates
from smac_racing.aclib.trajectory import read_trajectory
from smac_racing.analysis import validation
from smac_racing.analysis.trials import pairs_of
from smac_racing.analysis.validation import Entry, Score, entries_of, incumbents_at
from smac_racing.cli import revisit, validate_options
from smac_racing.cli.job_options import show_plan
from smac_racing.errors import InputError
from smac_racing.files import replacing, writing
from smac_racing.formatting import write_csv
from smac_racing.job.plan import InstanceSet
from smac_racing.job.search_task import stored_trajectory
from smac_racing.runs import Incumbent, Pair
from smac_racing.store.documents import VALIDATION

log = logging.getLogger(__name__)

SCOPE = "validate"
RUN_COLUMNS = "instances", "name", "instance", "seed", "cost", "solved", "seconds"
OVER_TIME = "cpu_time", "wallclock_time", "all"


def main(argv: list[str]) -> int:
    args = validate_options.parse(argv, __doc__)

    with revisit.visiting(args, SCOPE) as visit:
        entries = _entries(visit, args)
        scores = _validate(visit, entries, args)
        if args.dry_run:
            return 0
        content = {
            "scores": [asdict(score) for score in scores],
            "candidates": {entry.name: entry.config for entry in entries},
        }
        visit.job.store.write(VALIDATION, content)
    text = json.dumps(content, indent=1)
    print(text if args.json else _summary(scores), flush=True)
    log.info(f"Wrote {visit.job.store.folder / VALIDATION} and validation.csv")
    if args.output:
        with writing(args.output):
            args.output.parent.mkdir(parents=True, exist_ok=True)
            args.output.write_text(text + "\n")
    return 0


def _validate(visit: revisit.Visit, entries: list[Entry], args: argparse.Namespace) -> list[Score]:
    """Says what each set will take before it is run, and writes validation.csv."""
    job, scores, rows, plan = visit.job, [], [], []
    for trials in visit.sets:
        pairs = _pairs(visit, trials, args)
        with job.evaluator(SCOPE, trials.cutoff) as evaluator:
            evaluator.scheduler.reuse("")
            plan.append(f"{trials.name}: {validation.cost_estimate(evaluator, entries, pairs)}")
            if args.dry_run:
                continue
            log.info(plan[-1])
            costs = validation.run_entries(evaluator, entries, pairs)
        scores += validation.scores(job, entries, trials, pairs, costs)
        rows += [
            (trials.name, name, *pair, run.value, run.solved, run.charge)
            for name, runs in costs.items()
            for pair, run in zip(pairs, runs, strict=True)
        ]
    if args.dry_run:
        show_plan(plan, args)
    else:
        with replacing(job.store.folder / "validation.csv") as draft:
            write_csv(draft, RUN_COLUMNS, rows)
    return scores


def _pairs(visit: revisit.Visit, trials: InstanceSet, args: argparse.Namespace) -> list[Pair]:
    """Left to itself on a job's test set, it asks for the very runs of the verdict."""
    trials = trials._replace(instances=trials.instances[: args.num_test_instances])
    size = len(trials.instances)
    wanted = max((args.repetitions or 0) * size, args.num_validation_runs or 0)
    if not wanted and trials.name == "test" and args.num_test_instances is None:
        wanted = len(visit.stored.plan.test_pairs) if visit.stored.plan else 0
    wanted = min(wanted, (args.num_seeds_per_test_instance or wanted) * size)
    if wanted > size and visit.job.problem.deterministic:
        log.warning("the solver is deterministic, so each instance is run once")
    return pairs_of(visit.job, trials, max(wanted, 1), visit.seed)


def _entries(visit: revisit.Visit, args: argparse.Namespace) -> list[Entry]:
    """A name that is taken by another configuration gets a number."""
    named: dict[str, Entry] = {}
    for entry in (*_standard(visit, args), *_given(visit, args)):
        taken = named.get(entry.name)
        if taken is None or taken.config != entry.config:
            name = entry.name if taken is None else f"{entry.name}#{len(named) + 1}"
            named[name] = entry._replace(name=name)
    if not named:
        remedy = "Check --min-timestamp and --max-timestamp"
        raise InputError("no configuration is left to validate", remedy=remedy)
    return list(named.values())


def _standard(visit: revisit.Visit, args: argparse.Namespace) -> Iterator[Entry]:
    """What --configs asks for."""
    given = args.configuration or args.candidates or args.random_configurations
    which = args.configs or ("def+inc" if args.trajectory or not given else "")
    if "def" in which:
        yield Entry(*visit.configuration("default"))
    if which in ("", "def"):
        return
    if not args.trajectory and which not in OVER_TIME:
        if args.configs or visit.stored.winner:
            yield Entry(*visit.configuration("winner"))
        return
    by_wall = which == "wallclock_time" or args.validate_by_wallclock_time
    first, last = args.min_timestamp, args.max_timestamp
    for name, steps in _trajectories(visit, args.trajectory).items():
        times = [step.wall_seconds if by_wall else step.cpu_seconds for step in steps]
        if not any(times):  # SMAC3 2.x keeps no solver time
            times = [step.wall_seconds for step in steps]
        chosen = [at for at, time in enumerate(times) if time <= last]
        if which.endswith("_time"):
            chosen = incumbents_at(times, earliest=first, latest=last, factor=args.mult_factor)
        yield from entries_of(name, steps, chosen if which in OVER_TIME else chosen[-1:], times)


def _trajectories(visit: revisit.Visit, given: Sequence[str]) -> dict[str, list[Incumbent]]:
    space = visit.job.problem.space
    own = {search["name"]: search for search in visit.stored.searches if search["trajectory"]}
    if not (given or own):
        raise InputError("there is no trajectory", remedy="Name one with --trajectory")
    stems = [Path(each).stem for each in given]
    return {
        name if name in own or stems.count(Path(name).stem) > 1 else Path(name).stem: (
            stored_trajectory(space, own[name]) if name in own else read_trajectory(name, space)
        )
        for name in given or own
    }


def _given(visit: revisit.Visit, args: argparse.Namespace) -> Iterator[Entry]:
    space = visit.job.problem.space
    named = [text for text in args.configuration if text.strip().lower() != "random"]
    yield from (Entry(*visit.configuration(text)) for text in named)
    yield from (Entry(*each) for each in read_candidates(args.candidates, space).items())
    if count := args.random_configurations + len(args.configuration) - len(named):
        rng = np.random.default_rng(visit.job.seed if visit.seed is None else visit.seed)
        for number, vector in enumerate(space.sample(rng, count), 1):
            yield Entry(f"random-{number}", space.decode(vector))


def _summary(scores: Sequence[Score]) -> str:
    rows = [("instances", "configuration", "mean cost", "solved", "")]
    for score in scores:
        remarks = [] if score.seconds is None else [f"found at {score.seconds:.4g} s"]
        if score.speedup is not None:
            interval = " ({:.2f}x to {:.2f}x)".format(*score.interval) if score.interval else ""
            remarks.append(f"speedup {score.speedup:.2f}x{interval}")
        if score.wrong:
            remarks.append(f"WRONG: {score.wrong}")
        figures = f"{score.cost:.6g}", f"{score.solved} of {score.runs}"
        rows.append((score.instances, score.name, *figures, ", ".join(remarks)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
