"""Run SCIP on one generated instance, and check its solution against the instance's text."""

import sys
from collections.abc import Mapping
from typing import Any

from aclib_scenarios.binary_programs import solution_cost
from aclib_scenarios.call import Call

EMPHASES = {
    "presolving": "setPresolve",
    "heuristics": "setHeuristics",
    "separating": "setSeparating",
}
PRIORITIES = {"branching": "branching/{}/priority", "nodeselection": "nodeselection/{}/stdpriority"}
TOP_PRIORITY = 10_000_000


def configure(scip: Any, model: Any, parameters: Mapping[str, str]) -> None:
    # Sorting puts an emphasis before the single parameters that it would overwrite.
    for name, value in sorted(parameters.items()):
        if name in EMPHASES:
            getattr(model, EMPHASES[name])(getattr(scip.SCIP_PARAMSETTING, value.upper()))
        elif name in PRIORITIES:
            model.setParam(PRIORITIES[name].format(value), TOP_PRIORITY)
        else:
            model.setParam(name, {"TRUE": True, "FALSE": False}.get(value, value))


def main() -> None:
    call = Call(sys.argv[1:])
    scip = call.import_solver("pyscipopt")
    model = scip.Model()
    model.hideOutput()
    try:
        seed = {"randomization/randomseedshift": str(call.seed)}
        configure(scip, model, call.parameters | seed)
        model.readProblem(str(call.instance))
    except (KeyError, OSError, ValueError) as error:
        call.report("ABORT", misc=f"SCIP {model.version()}: {error!r}")

    call.start_clock()
    model.optimizeNogil()
    call.stop_clock()

    if model.getStatus() in ("infeasible", "unbounded", "inforunbd"):
        call.report("WRONG", misc="no optimum, although every generated instance has one")
    if model.getStatus() != "optimal":
        call.report("CRASHED", misc=f"SCIP ended with the status {model.getStatus()}")
    values = {variable.name: model.getVal(variable) for variable in model.getVars()}
    call.report_optimum(model.getObjVal(), solution_cost(call.instance.read_text(), values))


if __name__ == "__main__":
    main()
