"""Write a scenario into a new folder: a shipped one, or a start for your own solver."""

from __future__ import annotations

import argparse
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from smac_racing import registry
from smac_racing.errors import InputError


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="smac-racing init", description=__doc__)
    parser.add_argument(
        "name", metavar="NAME", help="a scenario that `smac-racing list` shows, such as own-solver"
    )
    parser.add_argument("folder", metavar="DIR", type=Path, help="a new or empty folder")
    parser.add_argument(
        "--size",
        choices=("quick", "full"),
        default="quick",
        help="quick takes minutes; full has harder instances and larger budgets (default: quick)",
    )
    parser.add_argument("--seed", type=int, default=0, help="for the instances (default: 0)")
    args = parser.parse_args(argv)

    create = registry.scenario(args.name)
    with _filling(args.folder):
        notes = create(args.folder, size=args.size, seed=args.seed)
    scenario = shlex.quote(str(args.folder / "scenario.txt"))
    print(f"Wrote {args.name} to {args.folder}.")
    for note in notes or ():
        print(note, file=sys.stderr)
    print(f"Check it:  smac-racing check {scenario}")
    print(f"Run it:    smac-racing --scenario-file {scenario}")
    return 0


@contextmanager
def _filling(folder: Path) -> Iterator[None]:
    """Provide an empty folder, and empty it again on failure so that `init` can be repeated."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(
                "is in use, and init never overwrites", folder, remedy="Name a new or empty folder"
            )
        folder.mkdir(parents=True, exist_ok=True)
        try:
            yield
        except BaseException:
            for written in folder.iterdir():
                shutil.rmtree(written) if written.is_dir() else written.unlink()
            raise
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}", folder) from error
