"""Run HiGHS on one generated instance, and check its solution against the instance's text."""

import sys

from aclib_scenarios.binary_programs import solution_cost
from aclib_scenarios.call import Call


def main() -> None:
    call = Call(sys.argv[1:])
    # The compiled module alone: `import highspy` loads NumPy, which takes as long as an easy run.
    core = call.import_solver("highspy._core")
    highs = core._Highs()
    fixed = {"output_flag": "false", "threads": "1", "random_seed": str(call.seed)}
    for name, value in (fixed | call.parameters).items():
        if highs.setOptionValue(name, value) != core.HighsStatus.kOk:
            call.report("ABORT", misc=f"HiGHS {highs.version()} refuses {name} = {value}")
    if highs.readModel(str(call.instance)) == core.HighsStatus.kError:
        call.report("ABORT", misc=f"HiGHS cannot read {call.instance}")

    call.start_clock()
    highs.run()
    call.stop_clock()

    statuses = core.HighsModelStatus
    impossible = statuses.kInfeasible, statuses.kUnbounded, statuses.kUnboundedOrInfeasible
    if highs.getModelStatus() in impossible:
        call.report("WRONG", misc="no optimum, although accepting no bid is a solution")
    if highs.getModelStatus() != core.HighsModelStatus.kOptimal:
        call.report("CRASHED", misc=highs.modelStatusToString(highs.getModelStatus()))
    values = dict(zip(highs.getLp().col_names_, highs.getSolution().col_value, strict=True))
    call.report_optimum(highs.getObjectiveValue(), solution_cost(call.instance.read_text(), values))


if __name__ == "__main__":
    main()
