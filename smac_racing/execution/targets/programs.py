"""The files that a scenario's commands need: which they are, and which this host lacks."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from smac_racing.aclib.solver import Solver

_INTERPRETERS = ("python", "pypy", "ruby", "perl", "bash", "sh", "Rscript", "julia", "node")


def named_files(solver: Solver) -> list[Path]:
    """The existing files that the solver's and the checker's commands name."""
    folder, files = solver.execdir, []
    for program, *words in filter(None, (solver.algo, solver.checker)):
        files.append(_find(program, folder))
        for word in words:
            files += [folder / word, folder / word.partition("=")[2]]
    # Unlike Path's, os.path's tests accept any text, however long.
    return [file for file in dict.fromkeys(files) if file and os.path.isfile(file)]  # noqa: PTH113


def missing(solver: Solver, instances: Sequence[str]) -> list[str]:
    """What this host lacks to run these instances, a sentence for each."""
    folder = solver.execdir
    if not folder.is_dir():
        return [f"the folder {folder} (execdir) does not exist"]
    lacks = [_command_lack("algo", solver.algo, folder, solver.install_hint)]
    if solver.checker:
        lacks.append(_command_lack("checker", solver.checker, folder))
    absent = [name for name in instances if not _exists(folder / name)]
    if 0 < len(absent) < len(instances):  # if none is a file, they are only names
        more = f" and {len(absent) - 1} more" if len(absent) > 1 else ""
        lacks.append(f"cannot find the instance file {absent[0]}{more} from {folder}")
    return [lack for lack in lacks if lack]


def _exists(path: Path) -> bool:
    return os.access(path, os.F_OK)


def _find(program: str, folder: Path) -> Path | None:
    found = shutil.which(folder / program if "/" in program else program)
    return Path(found) if found else None


def _command_lack(
    key: str, words: Sequence[str], folder: Path, hint: str | None = None
) -> str | None:
    name = words[0]
    if program := _find(name, folder):
        return _interpreter_lack(program, folder) or _script_lack(key, words, folder)
    if not (folder / name).is_file():
        place = f"in {folder}" if "/" in name else "on the PATH"
        remedy = hint or "Install it, or give its path"
        return f"cannot find the program {name} ({key}) {place}. {remedy}"
    if "/" not in name:
        return f"the program {name} ({key}) is not on the PATH. Write ./{name}"
    return f"the program {name} ({key}) is not executable. Run chmod +x on it"


def _interpreter_lack(program: Path, folder: Path) -> str | None:
    """The kernel reports these faults as if the script itself were missing."""
    line = b""
    with suppress(OSError), program.open("rb") as file:
        line = file.readline(256)
    if not line.startswith(b"#!"):
        return None
    if line.endswith(b"\r\n"):
        return f"{program} has Windows line endings, so it cannot start. Run dos2unix on it"
    words = os.fsdecode(line[2:]).split()
    through_env = len(words) == 2 and words[0].endswith("/env") and not words[1].startswith("-")
    for name in words[: 2 if through_env else 1]:
        if not _find(name, folder):
            return f"cannot find {name}, which the first line of {program} names"
    return None


def _script_lack(key: str, words: Sequence[str], folder: Path) -> str | None:
    if Path(words[0]).name.rstrip("0123456789.") not in _INTERPRETERS:
        return None
    script = next((word for word in words[1:] if word != "-u"), "-")
    named = not script.startswith("-") and "{" not in script and Path(script).suffix
    if named and not _exists(folder / script):
        return f"cannot find the script {script} ({key}) from {folder}"
    return None
