"""Run clingo on one generated instance, and check its answer against the instance's graph."""

import re
import sys
from collections.abc import Mapping

from aclib_scenarios.call import Call


def options(parameters: Mapping[str, str]) -> list[str]:
    """`-restarts L -restarts:interval 60` becomes `--restarts=L,60`, and `-x false` `--no-x`."""
    arguments: dict[str, list[str]] = {}
    for name, value in sorted(parameters.items()):
        arguments.setdefault(name.partition(":")[0], []).append(value)
    switches = {"true": "--{}", "false": "--no-{}"}
    return [
        switches.get(values[0], "--{}={}").format(name, ",".join(values))
        for name, values in arguments.items()
    ]


def dominating_weight(text: str, chosen: set[str]) -> int | None:
    """The weight of the chosen nodes, or None if they do not dominate the graph."""
    weights = dict(re.findall(r"weight\((\d+),(\d+)\)", text))
    dominated = set(chosen)
    for edge in re.findall(r"edge\((\d+),(\d+)\)", text):
        if chosen.intersection(edge):
            dominated.update(edge)
    return sum(int(weights[node]) for node in chosen) if dominated == weights.keys() else None


def main() -> None:
    call = Call(sys.argv[1:])
    clingo = call.import_solver("clingo")
    try:
        control = clingo.Control([f"--seed={call.seed}", *options(call.parameters)])
        control.load(str(call.instance))
    except RuntimeError as error:
        call.report("ABORT", misc=f"clingo {clingo.__version__}: {error}")
    found = []

    call.start_clock()
    control.ground([("base", [])])
    result = control.solve(on_model=lambda m: found.append((m.cost[0], m.symbols(shown=True))))
    call.stop_clock()

    if not result.exhausted:
        call.report("CRASHED", misc="clingo stopped before it had proved an optimum")
    if not found:
        call.report("WRONG", misc="no answer set, although all nodes together dominate")
    cost, atoms = found[-1]
    chosen = {str(atom.arguments[0]) for atom in atoms}
    call.report_optimum(cost, dominating_weight(call.instance.read_text(), chosen))


if __name__ == "__main__":
    main()
