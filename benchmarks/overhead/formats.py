"""How fast the readers and the space are, beside ConfigSpace and NumPy, in CPU seconds.

python -m benchmarks.overhead.formats [--scale 10] [--corpus FOLDER]
"""

from __future__ import annotations

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from ConfigSpace.util import get_one_exchange_neighbourhood

from smac_racing.aclib.pcs import parse_pcs, read_pcs
from smac_racing.aclib.scenario import read_scenario
from smac_racing.errors import InputError

with warnings.catch_warnings(action="ignore"):
    from ConfigSpace.read_and_write import pcs as old_reader
    from ConfigSpace.read_and_write import pcs_new as new_reader

DOMAINS = ("categorical {a, b, c} [a]", "real [0.001, 10] [1] log", "integer [1, 100] [10]")
FEATURES = 100


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    start = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - start) / repeats


def show(task: str, ours: float, peer: float | None = None) -> None:
    beside = "" if peer is None else f"{peer * 1000:12.3f} ms {peer / ours:8.1f}x"
    print(f"{task:58}{ours * 1000:12.3f} ms{beside}", flush=True)


def pcs_text(parameters: int, depth: int) -> str:
    """Chains of `depth` conditions, each with two numeric leaves, and some forbidden clauses."""
    lines, group = [], depth + 2
    for number in range(parameters):
        place = number % group
        lines.append(f"p{number} {DOMAINS[max(0, place - depth + 1)]}")
        if place:
            lines.append(f"p{number} | p{number - 1 - (place > depth)} in {{a, b}}")
        elif number % (5 * group) == group:
            lines.append(f"{{p{number - group}=b, p{number}=c}}")
    return "\n".join(lines)


def time_space(parameters: int, depth: int, *, beside_peer: bool) -> None:
    text, rng = pcs_text(parameters, depth), np.random.default_rng(0)
    space, repeats = parse_pcs(text), max(1, 1000 // parameters)
    start = space.encode(space.default)
    ours = {
        "read": seconds(lambda: parse_pcs(text)),
        "1,000 samples": seconds(lambda: space.sample(rng, 1000), repeats),
        "all neighbours": seconds(lambda: space.neighbours(start, rng), repeats),
    }
    peers = {}
    if beside_peer:
        read = []
        peers["read"] = seconds(lambda: read.append(new_reader.read(text.split("\n"))))
        default = read[0].get_default_configuration()
        peers["1,000 samples"] = seconds(lambda: read[0].sample_configuration(1000), repeats)
        peers["all neighbours"] = seconds(
            lambda: list(get_one_exchange_neighbourhood(default, seed=0)), repeats
        )
    for task, figure in ours.items():
        show(f"{parameters:,} parameters, {depth} deep: {task}", figure, peers.get(task))


def time_scenario(folder: Path, instances: int) -> None:
    names = [f"data/family{number % 10}/instance{number}.cnf" for number in range(instances)]
    numbers = np.random.default_rng(0).lognormal(2, 3, (1000, FEATURES))
    rows = [",".join(f"{number:.6g}" for number in row) for row in numbers]
    lines = [f"{name},{rows[number % len(rows)]}" for number, name in enumerate(names)]
    text = "\n".join([",".join(["id", *(f"f{n}" for n in range(FEATURES))]), *lines])
    (folder / "p.pcs").write_text(pcs_text(10, 2))
    (folder / "train.txt").write_text("".join(f"{name} SAT\n" for name in names))
    scenario, features = folder / "scenario.txt", folder / "features.csv"
    scenario.write_text(
        "algo = solve\nparamfile = p.pcs\ninstance_file = train.txt\nfeature_file = features.csv"
    )
    task = f"{instances:,} instances, {FEATURES} features"
    features.write_text(text)
    columns = range(1, FEATURES + 1)
    peer = seconds(lambda: np.loadtxt(features, delimiter=",", skiprows=1, usecols=columns))
    show(f"{task}: whole scenario", seconds(lambda: read_scenario(scenario)), peer)
    features.write_text(text.replace(",", ";").replace(".", ",").replace(",cnf", ".cnf"))
    show(f"{task}: with decimal commas", seconds(lambda: read_scenario(scenario)))


def time_refusals(folder: Path) -> None:
    texts = {
        "a 100 MB PCS file": "p {a} [a]\n" * 10_000_000,
        "200,000 parameters": "".join(f"p{number} {{a}} [a]\n" for number in range(200_000)),
        "a range of a billion values": "p {0,1..1000000000} [0]",
        "a million brackets": "p [0, 1] [0]\n{" + "(" * 1_000_000 + "}",
        "conditions 10,000 deep": pcs_text(10_002, 10_000),
    }
    for task, text in texts.items():
        (folder / "large.pcs").write_text(text)
        start = time.process_time()
        try:
            read_pcs(folder / "large.pcs")
        except InputError:
            show(f"refusing {task}", time.process_time() - start)
        else:
            raise SystemExit(f"{task} was not refused")


def time_corpus(folder: Path) -> None:
    """Over the files that both can read. The peer is charged for the right dialect only."""
    ours = peer = files = 0
    for path in sorted(folder.rglob("*.pcs")):
        lines = path.read_text(errors="replace").split("\n")
        with suppress(InputError):
            space = read_pcs(path)
            if space.depth > 6 or len(space.names) > 300:  # the peer would take minutes
                continue
            for reader in (new_reader, old_reader):
                with suppress(Exception):
                    peer += seconds(lambda: reader.read(lines))  # noqa: B023
                    ours, files = ours + seconds(lambda: read_pcs(path)), files + 1  # noqa: B023
                    break
    show(f"reading {files} PCS files", ours, peer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=1, help="multiplies the large inputs")
    parser.add_argument("--corpus", type=Path, help="a folder with real PCS files")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{'':58}{'ours':>12}   {'peer':>12}")
    time_space(74, 2, beside_peer=True)
    time_space(1000 * args.scale, 8, beside_peer=args.scale == 1)
    with tempfile.TemporaryDirectory() as folder:
        time_refusals(Path(folder))
        time_scenario(Path(folder), 100_000 * args.scale)
    if args.corpus:
        time_corpus(args.corpus)


if __name__ == "__main__":
    main()
