"""irace, with its default settings and adaptive capping, as a configurator of any `Search`.

    search = Search(space=..., instances=..., run=target.run, budget=Budget(cpu_seconds=...), ...)
    best = search.complete(irace)[-1].config

It needs `Rscript` on the PATH, with the package irace 4. The target is called in this process:
irace asks over a pipe. It names its result only at its end, so it is left to keep the budget
itself; `search.cpu_seconds` then says what it really spent.
"""

import json
import math
import subprocess
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory

from smac_racing.errors import InputError, JobError
from smac_racing.execution.helper import helper_process
from smac_racing.search import DETERMINISTIC_SEED
from smac_racing.settings import Budget
from smac_racing.space.expression import COMPARISONS, Relation, is_logical

SHORTEST_CAP = 0.001
SCRIPT = """
suppressMessages(library(irace))
answers <- file("stdin", "r")
say <- function(kind, words, config) {{
  values <- vapply(config[{names}], as.character, "")
  cat(kind, words, values, "\\n")
  flush(stdout())
}}
runner <- function(experiment, scenario) {{
  bound <- if (is.null(experiment$bound)) Inf else experiment$bound
  say("@run", c(experiment$instance, experiment$seed, bound), experiment$configuration)
  answer <- scan(answers, nlines = 1, quiet = TRUE)
  list(cost = answer[1], time = answer[2])
}}
elites <- irace(list(
  parameters = readParameters("parameters.txt", digits = 15),
  configurationsFile = "initial.txt", targetRunner = runner, logFile = "", quiet = TRUE,
  {settings}))
say("@best", NULL, elites[1, ])
"""


def irace(search):
    script = SCRIPT.format(
        names=f"paste0('p', 0:{len(search.space.names) - 1})",
        settings=", ".join(f"{key} = {value}" for key, value in _settings(search).items()),
    )
    search.budget = Budget()
    with TemporaryDirectory(prefix="irace-") as name:
        folder = Path(name)
        (folder / "run.R").write_text(script)
        (folder / "parameters.txt").write_text("\n".join(_parameter_lines(search.space)) + "\n")
        (folder / "initial.txt").write_text(_initial_table(search))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with helper_process(["Rscript", "run.R"], cwd=folder, **pipes) as process:
            _serve(search, process)


def _settings(search):
    settings = {
        "instances": f"0:{len(search.instances) - 1}",
        "seed": search.seed % (2**31 - 1),
        "deterministic": int(search.deterministic),
    }
    if not math.isfinite(search.budget.cpu_seconds):
        return settings | {"maxExperiments": int(search.budget.runs)}
    settings["maxTime"] = math.ceil(search.budget.cpu_seconds)
    if search.objective.cappable:
        penalty = int(search.objective.penalty)
        settings |= {"capping": 1, "boundMax": search.cutoff, "boundPar": penalty, "boundDigits": 3}
    return settings


def _serve(search, process):
    chatter, costs = deque(maxlen=20), {}
    for line in process.stdout:
        kind, *words = line.decode(errors="replace").split() or [""]
        if kind == "@best":
            known = costs.get(tuple(words), [math.inf])
            search.report(_config(search.space, words), sum(known) / len(known))
            return
        if kind == "@run":
            cost, seconds = _run(search, *words)
            costs.setdefault(tuple(words[3:]), []).append(cost)
            process.stdin.write(f"{cost} {seconds}\n".encode())
            process.stdin.flush()
        else:
            chatter.append(line.decode(errors="replace"))
    raise JobError(f"irace ended without a result:\n{''.join(chatter)}")


def _run(search, instance, seed, bound, *values):
    """A run's cost and time. irace applies the penalty itself to a cost of the cutoff."""
    name = search.instances[int(instance)].name
    worst = search.cutoff if search.objective.cappable else search.objective.crash_cost
    try:
        config = _config(search.space, values)
    except InputError:  # forbidden by arithmetic, which irace is not told
        return worst, 0.001
    seed = DETERMINISTIC_SEED if search.deterministic else int(float(seed))
    bound = float(bound)
    cap = bound if bound >= search.cutoff else max(bound, SHORTEST_CAP)
    cost = search.evaluate(config, name, seed, cap)
    seconds = min(cost.charge, bound)
    return bound if cost.capped else min(cost.value, worst), seconds


def _config(space, words):
    pairs = ((p, word) for p, word in zip(space.parameters, words, strict=True) if word != "NA")
    return space.configuration({p.name: w if p.numeric else p.choices[int(w)] for p, w in pairs})


def _parameter_lines(space):
    """Parameters are called p0, p1, ... and choices by their places, so no name can trouble R."""
    for column, p in enumerate(space.parameters):
        kind = p.kind[0] + (",log" if p.log else "")
        domain = (p.lower, p.upper) if p.numeric else range(len(p.choices))
        line = f'p{column} "" {kind} ({", ".join(map(str, domain))})'
        condition = space.conditions.get(p.name)
        yield line if condition is None else f"{line} | {_in_r(space, condition)}"
    if clauses := [_in_r(space, clause) for clause in space.forbidden if is_logical(clause)]:
        yield from ["[forbidden]", *clauses]


def _in_r(space, expression):
    if not isinstance(expression, Relation):
        operands = (f"({_in_r(space, operand)})" for operand in expression.operands)
        return f" {expression.operator[0]} ".join(operands)
    column, p = space.columns[expression.name]
    if p.numeric and expression.operator != "in":
        return f"!is.na(p{column}) & p{column} {expression.operator} {expression.values[0]}"
    values = expression.values if p.numeric else [p.index(value) for value in expression.values]
    if expression.operator != "in":
        holds = COMPARISONS[expression.operator]
        values = [place for place in range(len(p.choices)) if holds(place, values[0])]
    listed = json.dumps(list(values) if p.numeric else list(map(str, values)))[1:-1]
    return f"p{column} %in% c({listed})"


def _initial_table(search):
    values = [
        "NA" if p.name not in search.initial
        else search.initial[p.name] if p.numeric
        else p.index(search.initial[p.name])
        for p in search.space.parameters
    ]  # fmt: skip
    header = " ".join(f"p{column}" for column in range(len(values)))
    return f"{header}\n{' '.join(map(str, values))}\n"
