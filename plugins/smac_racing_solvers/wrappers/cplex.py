"""Run CPLEX on one model, and check its solution against the model's rows and bounds."""

from __future__ import annotations

import sys
from functools import reduce
from typing import Any

from aclib_scenarios.call import Call

TOLERANCE = 1e-4  # ten times the widest of CPLEX's own
LARGEST_SEED = 2_100_000_000


def parameter(model: Any, name: str) -> Any:
    return reduce(getattr, name.split("."), model.parameters)


def linear_cost(model: Any, values: list[float]) -> float | None:
    """A solution's objective value, or None if it breaks a row, a bound or integrality."""
    columns, rows = model.variables, model.linear_constraints
    kinds = columns.get_types() if columns.get_num_binary() + columns.get_num_integer() else ()
    for column, (value, lower, upper) in enumerate(
        zip(values, columns.get_lower_bounds(), columns.get_upper_bounds(), strict=True)
    ):
        if not _within(value, lower, upper):
            return None
        if kinds and kinds[column] in "BI" and abs(value - round(value)) > TOLERANCE:
            return None
    for row, sense, side, span in zip(
        rows.get_rows(), rows.get_senses(), rows.get_rhs(), rows.get_range_values(), strict=True
    ):
        terms = [factor * values[column] for column, factor in zip(row.ind, row.val, strict=True)]
        other = {"L": -float("inf"), "G": float("inf"), "E": side, "R": side + span}[sense]
        largest = max(map(abs, terms), default=0)
        if not _within(sum(terms), min(side, other), max(side, other), largest):
            return None
    costs = zip(model.objective.get_linear(), values, strict=True)
    return float(model.objective.get_offset() + sum(cost * value for cost, value in costs))


def _within(value: float, lower: float, upper: float, scale: float = 0) -> bool:
    slack = TOLERANCE * max(1, abs(value), scale)
    return lower - slack <= value <= upper + slack


def _is_linear(model: Any) -> bool:
    """Whether `linear_cost` sees all of the model."""
    others = (
        model.SOS.get_num(),
        model.indicator_constraints.get_num(),
        model.pwl_constraints.get_num(),
        model.variables.get_num_semicontinuous(),
        model.variables.get_num_semiinteger(),
    )
    return model.problem_type[model.get_problem_type()] in ("LP", "MILP") and not any(others)


def main() -> None:
    call = Call(sys.argv[1:])
    cplex = call.import_solver("cplex")
    model = cplex.Cplex()
    for stream in ("log", "results", "warning", "error"):
        getattr(model, f"set_{stream}_stream")(None)
    fixed = {"threads": "1", "randomseed": str(call.seed % LARGEST_SEED)}
    try:
        model.read(str(call.instance))
        for name, value in (fixed | call.parameters).items():
            setting = parameter(model, name)
            setting.set(setting.type()(value))
    except (AttributeError, ValueError, cplex.exceptions.CplexError) as error:
        call.report("ABORT", misc=f"CPLEX {model.get_version()}: {error}")

    ticks = model.get_dettime()
    call.start_clock()
    try:
        model.solve()
    except cplex.exceptions.CplexSolverError as error:
        too_large = error.args[2] == cplex.exceptions.error_codes.CPXERR_RESTRICTED_VERSION
        call.report("ABORT" if too_large else "CRASHED", misc=str(error))
    call.stop_clock()
    ticks = model.get_dettime() - ticks

    status = model.solution.status[model.solution.get_status()]
    if status in ("infeasible", "MIP_infeasible"):
        call.report("UNSAT", runlength=ticks)
    if status not in ("optimal", "MIP_optimal", "optimal_tolerance"):
        call.report("CRASHED", misc=model.solution.get_status_string())
    sign = model.objective.get_sense()  # optima are reported as minima
    claimed = sign * model.solution.get_objective_value()
    if not _is_linear(model):
        call.report("SUCCESS", optimum=claimed, runlength=ticks)
    cost = linear_cost(model, model.solution.get_values())
    call.report_optimum(claimed, None if cost is None else sign * cost, runlength=ticks)


if __name__ == "__main__":
    main()
