"""The files that a scenario's commands need: which they are, and which this host lacks."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from smac_racing.aclib.solver import Solver

MOST_PROGRAMS = 200
LONGEST_SCRIPT_BYTES = 2**18

_WORD = re.compile(r"[\w./+-]{2,200}")
_CODE_SUFFIXES = (".py", ".sh", ".awk", ".rb", ".pl", ".R", ".jl", ".js", ".jar", ".so")
_DATA_SUFFIXES = (".log", ".txt", ".csv", ".json", ".tmp", ".sol")  # some disks mark all executable
_SYSTEM = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/")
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


def called_programs(solver: Solver) -> dict[str, Path]:
    """The programs that the named scripts mention, and so on, by the words that mention them."""
    found: dict[str, Path] = {}
    scripts = named_files(solver)
    for script in scripts:
        for word in words_in(script):
            path = _program(word, solver.execdir, script.parent)
            if path and path not in scripts and len(scripts) < MOST_PROGRAMS:
                found[word] = path
                scripts.append(path)
    return found


def words_in(script: Path) -> list[str]:
    """All that could be a file's name. A compiled program has none."""
    text = b""
    with suppress(OSError), script.open("rb") as file:
        text = file.read(LONGEST_SCRIPT_BYTES)
    return [] if b"\0" in text else list(dict.fromkeys(_WORD.findall(os.fsdecode(text))))


def _program(word: str, *folders: Path) -> Path | None:
    """Data is left out, since it may be the solver's output, and so are the system's tools."""
    # What follows a variable such as $HERE is sought beside the script.
    names = word, word.partition("/")[2], f"{word.replace('.', '/')}.py"
    for path in (folder / name for name in names for folder in folders):
        runnable = path.suffix in _CODE_SUFFIXES or os.access(path, os.X_OK)
        if runnable and os.path.isfile(path) and not str(path).startswith(_SYSTEM):  # noqa: PTH113
            return None if path.suffix in _DATA_SUFFIXES else path
    found = None if "/" in word else shutil.which(word)
    compiled = found and not found.startswith(_SYSTEM) and not words_in(Path(found))
    return Path(found) if found and compiled else None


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
