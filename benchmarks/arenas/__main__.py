"""Compare tuners on arenas: models of recorded solver runs. See docs/benchmarks/arenas.md."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from benchmarks.arenas import tables
from benchmarks.arenas.arena import SETTINGS, Arena
from benchmarks.arenas.contest import Contest
from benchmarks.arenas.entrants import KEPT, Entrant
from benchmarks.arenas.families import FAMILIES
from benchmarks.arenas.figures import Board
from benchmarks.arenas.recording import RECORDED
from smac_racing import InputError, JobError

OPEN_ARENAS = [name for name, family in FAMILIES.items() if not family.set_aside]
QUICK_SEEDS = 18


def run(args: argparse.Namespace) -> None:
    """Every arena, setting and budget. It does the tunings that are not stored, and reports."""
    from benchmarks.arenas.plot import plot

    contest, entrants = _contest(args, args.budgets), [*map(Entrant.named, args.tuners)]
    for entrant in () if args.stored else entrants:
        if entrant.name == "smac2" and args.smac2:
            entrant = replace(entrant, arguments={"smac2": str(args.smac2.absolute())})
        if (lack := _lack(entrant)) and contest.missing(entrant):
            print(f"{entrant.name} cannot run without {lack}.", file=sys.stderr)
        else:
            contest.complete(entrant, args.workers)
    board = Board(score for entrant in entrants for score in contest.scores(entrant))
    if not board.cells:
        raise InputError("no tuning is stored for these arenas and tuners")
    print(tables.report(board, entrants[0].name))
    lacking = {each.name: sum(len(o.budgets) for o in contest.missing(each)) for each in entrants}
    if counts := [f"{count} of {name}" for name, count in lacking.items() if count]:
        print(f"\nProvisional. Tunings not yet done: {', '.join(counts)}.")
    plot(board, file := args.plot or args.scratch / "par10.png")
    print(f"The plot is {file}", file=sys.stderr)


def _lack(entrant: Entrant) -> str | None:
    if entrant.name == "irace" and not shutil.which("Rscript"):
        return "Rscript, with the package irace"
    if entrant.name == "tpe" and not find_spec("optuna"):
        return "the package optuna"
    return "--smac2 PROGRAM" if entrant.name == "smac2" and not entrant.arguments else None


def compare(args: argparse.Namespace) -> None:
    """The quick form: two variants of ours, on the arenas that are not set aside."""
    contest, entrants = _contest(args, [args.budget]), [*map(Entrant.named, (args.old, args.new))]
    if args.old == args.new:
        raise InputError("the two variants are the same")
    for entrant in entrants:
        contest.complete(entrant, args.workers)
    board = Board(score for entrant in entrants for score in contest.scores(entrant))
    print(tables.comparison(board, args.old, args.new, args.budget))


def record(args: argparse.Namespace) -> None:
    """Run the real solvers until each recording has enough runs, and learn its model."""
    from benchmarks.arenas import fitting, recorder
    from benchmarks.arenas.recording import Recording

    for name in args.arenas:
        folder = args.recorded / name
        recorder.record(FAMILIES[name], folder, args.runs)
        recording, file = Recording(folder), folder / "model.npz"
        if not file.exists() or Arena.load(folder).model.recorded_runs != len(recording.runs()):
            model, error = fitting.fit(recording)
            model.save(file)
            print(f"{name}: a model with a median held-out error of {error:.2f} in log seconds")


def check(args: argparse.Namespace) -> None:
    """Run stored winners live, and compare their PAR10 with the arena's."""
    from benchmarks.arenas.checking import LEAST_CORRELATION, agreement, run_check

    rows = []
    for name in args.arenas:
        if not args.stored:
            run_check(FAMILIES[name], args.recorded / name, args.instances)
        if found := agreement(args.recorded / name):
            verdict = "holds" if found.correlation >= LEAST_CORRELATION else "record more"
            rows.append([name, found.runs, *(f"{each:.2f}" for each in found[1:]), verdict])
    header = [
        "Arena",
        "Live runs",
        "Rank correlation",
        "If exact",
        "Live over predicted",
        "Verdict",
    ]
    print(tables.table(header, rows))


def describe(args: argparse.Namespace) -> None:
    """Each arena's size, range of hardness and room for tuning."""
    from benchmarks.arenas.description import HEADER, description

    print(tables.table(HEADER, [description(args.recorded / name) for name in args.arenas]))


def _contest(args: argparse.Namespace, budgets: Sequence[float]) -> Contest:
    folders = [args.recorded / name for name in args.arenas]
    return Contest(
        arenas={folder: Arena.load(folder) for folder in folders},
        settings=args.settings,
        budgets=budgets,
        seeds=args.seeds,
        scratch=args.scratch,
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.arenas", description=__doc__)
    commands, of = parser.add_subparsers(required=True), {}
    for action in (run, compare, record, check, describe):
        of[action] = sub = commands.add_parser(
            action.__name__,
            help=action.__doc__,
            description=action.__doc__,
            formatter_class=argparse.ArgumentDefaultsHelpFormatter,
        )
        sub.set_defaults(action=action)
        usual = OPEN_ARENAS if action is compare else list(FAMILIES)
        sub.add_argument("--arenas", nargs="+", choices=FAMILIES, default=usual, help="by name")
        sub.add_argument("--recorded", type=Path, default=RECORDED, help="the recordings' folder")
    for action, seeds in ((run, 20), (compare, QUICK_SEEDS)):
        add, scratch = of[action].add_argument, Path("smac-racing-output/arenas")
        add("--settings", nargs="+", choices=SETTINGS, default=SETTINGS, help="by name")
        add("--seeds", type=int, default=seeds, help="for each arena, setting and budget")
        add("--workers", type=int, default=len(os.sched_getaffinity(0)), help="tunings at once")
        add("--scratch", type=Path, default=scratch, help="for the results of our variants")
    for action in (run, check):
        of[action].add_argument("--stored", action="store_true", help="run nothing, and report")
    add = of[run].add_argument
    add("--tuners", nargs="+", default=["ours", *KEPT], help="the first is set against the peers")
    add("--budgets", nargs="+", type=float, default=[0.25, 1.0, 4.0], help="in units of B")
    add("--smac2", type=Path, metavar="PROGRAM", help="the script `smac` of SMAC 2.10")
    add("--plot", type=Path, metavar="FILE", help="instead of par10.png in the scratch folder")
    add = of[compare].add_argument
    add("old", help="ours, a commit or 0.2.0, and any arguments for tune: ours:refine=False")
    add("new", help="the same")
    add("--budget", type=float, default=1.0, help="in units of B")
    of[record].add_argument("--runs", type=int, default=8000, help="the least for each arena")
    of[check].add_argument("--instances", type=int, default=10, help="runs of each configuration")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        args.action(args)
    except (InputError, JobError) as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
