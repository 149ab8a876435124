"""Find, by real runs, the fewest changes to the default that keep most of the winner's gain."""

from __future__ import annotations

import argparse
import json
import logging
import math
from dataclasses import asdict
from statistics import fmean
from typing import Any

from smac_racing import registry
from smac_racing.analysis.ablation import Ablation, Route
from smac_racing.analysis.halving import HALVING
from smac_racing.analysis.measured_ablation import Ablator
from smac_racing.analysis.trials import pairs_of
from smac_racing.cli import revisit
from smac_racing.cli.job_options import show_plan
from smac_racing.cli.scenario_options import command_parser, normalise_flags
from smac_racing.errors import InputError
from smac_racing.formatting import duration
from smac_racing.report.page import write_report
from smac_racing.runs import config_id
from smac_racing.store.documents import ABLATION

log = logging.getLogger(__name__)

SCOPE = "ablate"


def main(argv: list[str]) -> int:
    usages = "DIR [options]", "--scenario-file FILE --to VALUES [options]"
    parser = command_parser("ablate", __doc__, *usages)
    parser.epilog = (
        "--validation names another race for each step (te-si is exhaustive), "
        "and --validation-budget limits the CPU seconds of those races together."
    )
    revisit.add_options(parser, "intermediate")
    form = "a candidate's name or '-name value ...'"
    parser.add_argument("--from", dest="source", default="default", help=f"{form} (default)")
    parser.add_argument("--to", dest="target", default="winner", help=f"{form} (the winner)")
    parser.add_argument("--all", action="store_true", help="go on after most of the gain is kept")
    revisit.add_last_options(parser)
    argv = revisit.attach_values(argv, "--from", "--to")
    args = parser.parse_args(normalise_flags(argv, keep=("--instances", "--from", "--to")))

    with revisit.visiting(args, SCOPE) as visit:
        content = _ablate(visit, args)
    if content is not None:
        ablation = Ablation.from_dict(content["ablation"])
        text = _summary(ablation, content["arguments"])
        print(json.dumps(content, indent=1) if args.json else text, flush=True)
        folder = visit.job.store.folder
        log.info(f"Wrote {folder / ABLATION} and {write_report(folder).name}")
    return 0


def _ablate(visit: revisit.Visit, args: argparse.Namespace) -> dict[str, Any] | None:
    job, space, (trials, *others) = visit.job, visit.job.problem.space, visit.sets
    (source, start), (target, end) = map(visit.configuration, (args.source, args.target))
    if others or start == end:
        cause = "ablation takes one set of instances" if others else f"{target} is {source}"
        raise InputError(cause, remedy="See --instances, --from and --to")
    pairs = pairs_of(job, trials, (args.repetitions or 1) * len(trials.instances), visit.seed)
    budget = None if args.validation_budget is None else job.settings.validation_budget
    with job.evaluator(SCOPE, trials.cutoff) as evaluator:
        if job.repeatable:  # or its steps would be compared with runs of another day
            evaluator.scheduler.reuse("")
        ablator = Ablator(
            evaluator=evaluator,
            route=Route(space, start, end),
            pairs=pairs,
            validation=registry.validation(args.validation.lower()) if args.validation else HALVING,
            alpha=args.alpha and job.settings.alpha,
            seed=job.seed,
            budget_seconds=math.inf if budget is None else budget,
        )
        show_plan([f"From {source} to {target}, on: {trials.name}", *_cost_estimate(ablator)], args)
        if args.dry_run:
            return None
        ablation = ablator.ablate(whole=args.all)
    essential = ablation.essential and space.configuration({**start, **ablation.essential})
    content = {
        "source": source,
        "target": target,
        "target_values": end,
        "instances": trials.name,
        "runs": len(pairs),
        "validation": ablator.validation.name,
        "cpu_seconds": evaluator.spent_seconds,
        "ablation": asdict(ablation),
        "arguments": job.task.arguments(essential) if essential else None,
    }
    job.store.write(ABLATION, content)
    return content


def _cost_estimate(ablator: Ablator) -> list[str]:
    """What it may cost, from the stored runs of the two ends on these instances."""
    evaluator, route = ablator.evaluator, ablator.route
    changes, runs = int(route.differing.sum()), len(ablator.pairs)
    most = (changes * (changes + 1) // 2 + 1) * runs
    lines = [
        f"{changes} parameter(s) differ, and a configuration takes {runs} runs. The whole path "
        f"without racing: {most:,} runs; ceiling: {duration(most * evaluator.cutoff)}."
    ]
    instances, times = {name for name, _ in ablator.pairs}, []
    for key in map(config_id, (route.source, route.target)):
        stored = [r for r in evaluator.cache if r.config_id == key and r.instance in instances]
        costs = (
            evaluator.objective.cost(r.outcome, evaluator.cutoff, evaluator.cutoff) for r in stored
        )
        times += [fmean(cost.charge for cost in costs)] if stored else []
    if times:
        lines.append(
            f"Estimated from stored runs: {duration(most * fmean(times))} for that, and "
            f"{duration(changes * runs * max(times))} for its first step. "
            f"The race is {ablator.validation.name}."
        )
    if ablator.budget_seconds < math.inf:
        lines.append(f"The races stop at {duration(ablator.budget_seconds)}.")
    return lines


def _summary(ablation: Ablation, arguments: str | None) -> str:
    lines = ["step   mean cost  of the gain  change", f"{0:4}{ablation.source_cost:12.5g}"]
    for count, step in enumerate(ablation.steps, 1):
        gain = "" if step.gain is None else f"{step.gain:.0%}"
        lines.append(f"{count:4}{step.cost:12.5g}{gain:>13}  {step.describe()}")
    lines += [f"{'end':>4}{ablation.target_cost:12.5g}", ablation.conclusion]
    return "\n".join([*lines, arguments] if arguments else lines)
