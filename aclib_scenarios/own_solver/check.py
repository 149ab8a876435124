"""Usage: check.py INSTANCE OUTPUT. Exits with 0 if the printed model satisfies the CNF, else 1."""

import sys
from pathlib import Path


def satisfies(cnf: str, output: str) -> bool:
    model = [line.split()[1:] for line in output.splitlines() if line.startswith("v ")]
    true = {int(word) for words in model for word in words} - {0}
    if any(-literal in true for literal in true):
        return False
    satisfied = False
    for line in cnf.splitlines():
        for literal in () if line.startswith(("c", "p")) else map(int, line.split()):
            if literal == 0 and not satisfied:
                return False
            satisfied = literal != 0 and (satisfied or literal in true)
    return True


if __name__ == "__main__":
    sys.exit(0 if satisfies(Path(sys.argv[1]).read_text(), Path(sys.argv[2]).read_text()) else 1)
