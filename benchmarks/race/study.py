"""The paper's study on a table of random configurations, which has no default and no incumbents.

python -m benchmarks.race.study TABLE --cutoff SECONDS [--resamples 100]

A run is a random search of 10 rows. Five rows take turns as the default, and each figure is the
geometric mean of the five studies.
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from smac_racing.aclib.table import read_table
from smac_racing.analysis.study import run_study
from smac_racing.analysis.study_tables import evidence_from_tables
from smac_racing.race.protocols import TE_CRI, TE_FRI, TE_PRI, TE_SE, TE_SI, TI_SI
from smac_racing.report.study import study_text

DEFAULT_RANKS = (0.1, 0.2, 0.3, 0.4, 0.5)  # by PAR10, from the best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--cutoff", type=float, required=True)
    parser.add_argument("--resamples", type=int, default=100)
    args = parser.parse_args()
    names, _, runtimes = read_table(args.table)
    ranking = np.where(runtimes < args.cutoff, runtimes, 10 * args.cutoff).mean(axis=1).argsort()
    studies = []
    for seed, rank in enumerate(DEFAULT_RANKS):
        default = names[ranking[int(rank * len(names))]]
        evidence = evidence_from_tables(
            [args.table], default=default, cutoff=args.cutoff, best_of=10, seed=seed
        )
        protocols = TE_SE, TI_SI, TE_SI, TE_FRI, TE_PRI, TE_CRI
        studies.append(
            run_study(
                evidence, protocols, run_counts=(2, 8, 25), resamples=args.resamples, seed=seed
            )
        )
    cells = []
    for same in zip(*(study.budgets + study.variations for study in studies), strict=True):
        means = np.prod([cell[4:] for cell in same], axis=0) ** (1 / len(same))
        cells.append(same[0]._make([*same[0][:4], *means.tolist()]))
    split = len(studies[0].budgets)
    print(study_text(replace(studies[0], budgets=cells[:split], variations=cells[split:])))


if __name__ == "__main__":
    main()
