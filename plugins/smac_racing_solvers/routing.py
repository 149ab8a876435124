"""Solvers of routing problems."""

from __future__ import annotations

from importlib.resources import files

from smac_racing.named_solver import NamedSolver, python_command

LKH = NamedSolver(
    summary="The TSP heuristic LKH, on TSPLIB files with a length to reach; non-commercial",
    install="pip install elkai",
    module="elkai",
    keys={"algo": python_command("smac_racing_solvers.wrappers.lkh")},
    pcs=files(__package__) / "spaces/lkh.pcs",
)
