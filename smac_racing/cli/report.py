"""Write a job's report.html and importance.json. The job need not have finished."""

from __future__ import annotations

import argparse
from pathlib import Path


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="smac-racing report", description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path, help="the job's output folder")
    args = parser.parse_args(argv)

    from smac_racing.report.page import write_report

    print(write_report(args.folder))
    return 0
