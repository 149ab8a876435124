"""Usage: check_model.py INSTANCE OUTPUT ANSWER. The checker of SAT solvers."""

import sys
from pathlib import Path

CANNOT_TELL = 77

if __name__ == "__main__":
    instance, output, answer = sys.argv[1:]
    if answer != "SAT":
        sys.exit(CANNOT_TELL)
    from aclib_scenarios.own_solver.check import satisfies

    cnf, model = (Path(file).read_text(errors="replace") for file in (instance, output))
    sys.exit(0 if satisfies(cnf, model) else 1)
