"""Solvers of mixed integer programs."""

from __future__ import annotations

from importlib import import_module
from importlib.resources import files

from smac_racing.named_solver import NamedSolver, Option, python_command


def _cplex_options() -> dict[str, Option]:
    with import_module("cplex").Cplex() as model:
        return {
            repr(each).removeprefix("parameters."): Option(each.default(), each.min(), each.max())
            for each, _ in model.parameters.get_all()
            if each.type() is not str
        }


CPLEX = NamedSolver(
    summary="IBM's MIP solver CPLEX, on LP and MPS files; proprietary",
    install="pip install cplex",
    module="cplex",
    keys={
        "algo": python_command("smac_racing_solvers.wrappers.cplex"),
        # CPLEX stops at a relative gap of 0.0001, so two of its optima can differ by that much.
        "answer_tolerance": "0.000101",
    },
    pcs=files(__package__) / "spaces/cplex.pcs",
    options=_cplex_options,
)
