"""SAT solvers that take `--name=value` and follow the SAT competition's conventions."""

from __future__ import annotations

import re
from importlib.resources import files

from smac_racing.named_solver import NamedSolver, Option, output_of, python_command

_CADICAL_OPTION = re.compile(r"^ *--(\w+)=(?:bool|(\S+)\.\.(\S+)) .*\[(\S+)\]$", re.MULTILINE)
_LINGELING_OPTION = re.compile(r"^(\w+) (-?\d+) (-?\d+) (-?\d+)$", re.MULTILINE)


def _keys(command: str) -> dict[str, str]:
    check = python_command("smac_racing_solvers.wrappers.check_model")
    return {
        "algo": command + " --seed={seed} {params} {instance}",
        "parameter_format": "--{name}={value}",
        "sat_exit_codes": "10",
        "unsat_exit_codes": "20",
        "checker": check + " {instance} {output} {answer}",
        "unpack_instances": "true",
    }


def _cadical_options() -> dict[str, Option]:
    truths = {"false": "0", "true": "1"}
    return {
        name: Option(float(truths.get(default, default)), _whole(lower or 0), _whole(upper or 1))
        for name, lower, upper, default in _CADICAL_OPTION.findall(output_of("cadical", "--help"))
    }


def _lingeling_options() -> dict[str, Option]:
    listed = _LINGELING_OPTION.findall(output_of("lingeling", "--ranges"))
    return {name: Option(*map(int, numbers)) for name, *numbers in listed}


def _whole(number: str | int) -> int:
    return int(float(number))  # as in 2e9


CADICAL = NamedSolver(
    summary="The SAT solver CaDiCaL, on DIMACS files",
    install="sudo apt install cadical",
    program="cadical",
    keys=_keys("cadical -q"),
    pcs=files(__package__) / "spaces/cadical.pcs",
    options=_cadical_options,
)

LINGELING = NamedSolver(
    summary="The SAT solver Lingeling, on DIMACS files",
    install="get it from github.com/arminbiere/lingeling, and put it on the PATH",
    program="lingeling",
    keys=_keys("lingeling"),
    pcs=files(__package__) / "spaces/lingeling.pcs",
    options=_lingeling_options,
)
