"""The contestants of the head-to-head, and the meter that counts all their CPU."""

import argparse
import os
import shlex
import time
from dataclasses import dataclass, replace

from benchmarks.head_to_head.arenas import FEWEST_LIVE_RUNS
from smac_racing.execution.supervision.supervisor import close_supervisors
from smac_racing.runs import Instance, Outcome, Status
from smac_racing.search import Search
from smac_racing.settings import Budget

FIRST_VALIDATION_SHARE = 0.2  # of a SMAC run's CPU, until one validation has been measured
# Seconds of a tuner's own work, which its budget is charged for each run.
IRACE_A_RUN, OURS_A_RUN = 0.003, 0.002
NO_TEST = Instance("no test")


class Meter:
    """A Target that counts the CPU of its runs and of this process. It hides the test set."""

    def __init__(self, arena):
        self.arena, self.target_seconds = arena, 0.0
        self._own_start, self._tree_start = time.process_time(), sum(os.times()[:4])
        self._hidden = {instance.name for instance in arena.problem.test}

    def run(self, config, instance, seed, cutoff):
        if instance == NO_TEST.name:
            return Outcome(Status.TIMEOUT, cutoff)
        if instance in self._hidden:
            raise AssertionError(f"a tuner asked for the test instance {instance}")
        outcome = self.arena.target.run(config, instance, seed, cutoff)
        self.target_seconds += outcome.runtime if self.arena.simulated else outcome.cpu_seconds
        return outcome

    def seconds(self):
        """A running total, which cannot yet see the supervisor or R."""
        return self.target_seconds + time.process_time() - self._own_start

    def close(self):
        """The kernel's total for this process and all its descendants, plus simulated runs."""
        close_supervisors()
        simulated = self.target_seconds if self.arena.simulated else 0.0
        return sum(os.times()[:4]) - self._tree_start + simulated


@dataclass(kw_only=True)
class MeteredSearch(Search):
    """Ends once the meter, which counts start-up and the tuner too, has advanced by the budget."""

    meter: Meter

    def __post_init__(self):
        self._start = self.meter.seconds()

    @property
    def progress(self):
        if self.runs < FEWEST_LIVE_RUNS and not self.meter.arena.simulated:
            return 0.0
        return (self.meter.seconds() - self._start) / self.budget.cpu_seconds


def _search(meter, seconds, seed, both_sets):
    problem = meter.arena.problem
    instances = problem.training + (problem.intermediate if both_sets else ())
    return MeteredSearch(
        meter=meter,
        space=problem.space,
        instances=instances,
        run=meter.run,
        budget=Budget(cpu_seconds=seconds),
        cutoff=meter.arena.validation_cutoff if both_sets else problem.cutoff,
        initial=problem.space.default,
        seed=seed,
        objective=problem.objective,
        deterministic=problem.deterministic,
        features=problem.features and problem.features.of([each.name for each in instances]),
    )


def mean_cost(target, objective, config, instances, cutoff, seeds=1):
    runs = [(each.name, lap) for lap in range(seeds) for each in instances]
    outcomes = [target.run(config, name, seed, cutoff) for seed, (name, _) in enumerate(runs, 1)]
    return sum(objective.cost(outcome, cutoff, cutoff).value for outcome in outcomes) / len(runs)


def stock_smac(meter, seconds, seed, folder, *, both_sets):
    """Several runs, and each incumbent on every easy and intermediate instance."""
    from benchmarks.shared.smac_stock import stock

    problem, cutoff = meter.arena.problem, meter.arena.validation_cutoff
    offered = problem.training + problem.intermediate
    scored, lengths, runs = [], [], meter.arena.smac_runs
    reserve = FIRST_VALIDATION_SHARE * seconds / runs
    for number in range(runs):
        left = seconds - meter.seconds()
        # Where validation is dear, fewer runs beat runs that have no time to search.
        share = left / max(1, min(runs - number, left // (2 * reserve))) - reserve
        if scored and share <= 0:
            break
        search = _search(meter, max(share, problem.cutoff), seed * runs + number, both_sets)
        trajectory = search.complete(stock)
        config = trajectory[-1].config if trajectory else problem.space.default
        before = meter.seconds()
        scored.append((mean_cost(meter, problem.objective, config, offered, cutoff), config))
        reserve = (reserve * number + meter.seconds() - before) / (number + 1)
        lengths.append(search.runs)
    return min(scored, key=lambda entry: entry[0])[1], lengths


def capped_irace(meter, seconds, seed, folder, *, both_sets):
    from benchmarks.shared.irace_peer import irace

    search = _search(meter, seconds, seed + 1, both_sets)
    irace(search, meter.arena.startup_seconds + IRACE_A_RUN)
    return search.trajectory[-1].config, [search.runs]


def smac_racing(meter, seconds, seed, folder, *, flags):
    """The race's winner, and not the recommendation, which would rest on a test."""
    from smac_racing.cli.scenario_options import add_scenario_options, settings_from
    from smac_racing.execution.workers.cluster import Workers
    from smac_racing.job.run import run_job
    from smac_racing.job.task import TuningTask
    from smac_racing.store.folder import Store

    parser = argparse.ArgumentParser(prog="--flags")
    add_scenario_options(parser)
    settings = replace(
        settings_from(parser.parse_args(shlex.split(flags))),
        seed=seed,
        total_budget=seconds,
        validation_cutoff=meter.arena.validation_cutoff,
    )
    problem = meter.arena.problem
    objective = replace(problem.objective, startup_seconds=meter.arena.startup_seconds + OURS_A_RUN)
    task = TuningTask(replace(problem, test=(NO_TEST,), objective=objective), meter)
    result = run_job(task, settings, folder, Workers(count=1))
    lengths = {}
    for path in (folder / "trajectories").glob("*.json"):
        run = Store(folder).read(f"trajectories/{path.name}")
        lengths[run["name"]] = max(run["runs"], lengths.get(run["name"], 0))
    return result.candidates[result.winner], list(lengths.values())
