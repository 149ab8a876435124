"""Instance lists: `name`, `name specifics`, `seed name`, `seed name specifics`, or a folder."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from smac_racing.aclib.sheet import split, trimmed
from smac_racing.aclib.text import (
    UNDECODABLE,
    File,
    Problems,
    content_lines,
    excerpt,
    read_text,
    require_decoded,
)
from smac_racing.aclib.wrapper import ANSWERS
from smac_racing.errors import InputError
from smac_racing.runs import Instance
from smac_racing.space.parameter import as_number

MOST_MEGABYTES = 128
MOST_ROWS = 1_000_000

_OPTIMUM = re.compile(r"(?<![^\s,;])optimum\s*=\s*([^\s,;]+)", re.IGNORECASE)
_SEED = re.compile(r"[-+]?[0-9]{1,19}")
_SEEDED = re.compile(rf"({_SEED.pattern})(?:\s*[,;]\s*|\s+)(\S.*)")
_QUOTED = re.compile(r"""(["'])(.*?)\1(?:\s*[,;]\s*|\s+|$)(.*)""")
_OPTION = re.compile(r"--?[A-Za-z]|[A-Za-z_][\w-]*\s*=[^\s/.]*(\.?[0-9]*)(?![^\s,;])")
_BREAK = re.compile(r"[\s,;]+")
_PROBES = 100
_MOST_BREAKS = 20  # in one file name


def known_answer(instance: Instance) -> str | float | None:
    """ "SAT", "UNSAT" or the optimum, if the instance's specifics state it."""
    if optimum := _OPTIMUM.search(instance.specifics):
        return as_number(optimum[1])
    return ANSWERS.get(instance.specifics.strip().upper())


def read_instances(
    path: File,
    *,
    seeded: bool = False,
    suffix: str = "",
    folders: Sequence[Path] | None = None,
    warnings: list[str] | None = None,
) -> tuple[Instance, ...]:
    """The distinct instances of a list, or the files under a folder that end in `suffix`.

    `seeded` says that the list is meant to start with seeds. A name may hold spaces if it is
    quoted, or is a file in one of `folders`: by default the working folder and the list's own.
    """
    if os.path.isdir(path):  # noqa: PTH112
        instances = tuple(Instance(name) for name in _files_under(Path(path), suffix))
    else:
        text = read_text(path, MOST_MEGABYTES, comments=True)
        if text.count("\n") > MOST_ROWS:
            raise InputError(f"the list has more than the limit of {MOST_ROWS} rows", path)
        places = [Path(), Path(path).parent] if folders is None else folders
        reader = _ListReader(path, places, [] if warnings is None else warnings)
        instances = reader.read([r for r in content_lines(text) if r[1].strip(',;"')], seeded)
    if not instances:
        raise InputError(f"there is no instance here{suffix and f' that ends in {suffix}'}", path)
    return instances


def exists_in(folder: Path, name: str) -> bool:
    # Several times faster than pathlib, and false for a name that no file can have.
    return "\0" not in name and os.access(path_in(folder, name), os.F_OK)


def path_in(folder: File, name: str) -> str:
    return name if name.startswith("/") else f"{str(folder).rstrip('/')}/{name}"


def probes(rows: list[str]) -> list[str]:
    """A few rows from all over a list."""
    return rows[:: len(rows) // _PROBES + 1]


def _files_under(folder: Path, suffix: str) -> list[str]:
    try:
        ending = re.compile(f"(?:{suffix})$")  # SMAC2 takes a regular expression
    except re.error:
        ending = re.compile(re.escape(suffix.lstrip("*")) + "$")
    names: list[str] = []
    for parent, children, files in os.walk(folder):
        children[:] = [child for child in children if not child.startswith(".")]
        names += [f"{parent}/{name}" for name in files if name[0] != "." and ending.search(name)]
        if len(names) > MOST_ROWS:
            raise InputError(f"the folder has more than the limit of {MOST_ROWS} files", folder)
    return sorted(names)


class _ListReader:
    def __init__(self, file: File, folders: Sequence[Path], warnings: list[str]) -> None:
        self.file, self.folders, self.warnings = file, folders, warnings

    def read(self, rows: list[tuple[int, str]], seeded: bool) -> tuple[Instance, ...]:
        problems = Problems()
        for number, line in rows:
            if UNDECODABLE in line:
                with problems.at_line(self.file, number):
                    require_decoded(line)
        problems.raise_any()
        self.folders = self._folders_with_files([line for _, line in rows])
        found: dict[str, tuple[int, str, list[int]]] = {}
        for number, seed, rest in self._seeds(rows, seeded):
            name, specifics = self._name(rest)
            first, known, seeds = found.setdefault(name, (number, specifics, []))
            if known != specifics or not name:
                with problems.at_line(self.file, number):
                    raise _conflict(name, known, first)
            if seed is not None:
                seeds.append(seed)
        problems.raise_any()
        return tuple(Instance(name, text, tuple(seeds)) for name, (_, text, seeds) in found.items())

    def _folders_with_files(self, lines: list[str]) -> list[Path]:
        """Judged by a sample, since asking every folder about every row is slow."""
        texts = [text for line in probes(lines) for text in (line, _SEEDED.sub(r"\2", line, 1))]
        return [f for f in self.folders if any(_file_at_start(text, [f]) for text in texts)]

    def _seeds(
        self, rows: list[tuple[int, str]], seeded: bool
    ) -> Iterator[tuple[int, int | None, str]]:
        """Each row's number, seed and remainder. A list has seeds on all its rows or on none."""
        splits = [self._seed_and_rest(line) for _, line in rows]
        pairs = [pair for pair in splits if pair]
        evident = [pair for pair in pairs if _is_name(pair[1].split()[0].strip("\"',;"))]
        if len(pairs) < len(rows) and (len(evident) * 2 >= len(rows) or (seeded and pairs)):
            number, line = rows[splits.index(None)]
            cause = f"the other rows are `seed name`, and {excerpt(line)} is not"
            raise InputError(cause, self.file, number)
        options = not seeded and any(_OPTION.match(rest) for _, rest in pairs)
        has_seeds = len(pairs) == len(rows) > 0 and not options
        if has_seeds and not (seeded or evident):
            firsts = [seed for seed, _ in pairs]
            has_seeds = -1 in firsts or len(set(firsts)) < len(set(pairs))
            if not has_seeds and as_number(pairs[0][1].split()[0]) is not None:
                self.warnings.append(
                    f"{self.file}:{rows[0][0]}: {excerpt(rows[0][1])} is read as a name and its "
                    "specifics. If it is a seed and a name, give the list as instance_seed_file"
                )
        if has_seeds and not seeded:
            self._doubt_seeds(rows[0], pairs)
        for (number, line), pair in zip(rows, splits, strict=True):
            yield (number, *pair) if has_seeds and pair else (number, None, line)

    def _doubt_seeds(self, row: tuple[int, str], pairs: list[tuple[int, str]]) -> None:
        """`1 large`, `2 large` may be numbered instances, which would collapse into one."""
        name, *others = {self._name(rest)[0] for _, rest in pairs}
        distinct = len({seed for seed, _ in pairs}) == len(pairs)
        if len(pairs) > 1 and distinct and not others and not _file_at_start(name, self.folders):
            self.warnings.append(
                f"{self.file}:{row[0]}: the rows are read as seeds of the one instance "
                f"{excerpt(name)}. If their numbers name instances, write them as i1, i2, ..."
            )

    def _seed_and_rest(self, line: str) -> tuple[int, str] | None:
        if (quoted := _QUOTED.fullmatch(line)) and quoted[3] and _SEED.fullmatch(quoted[2]):
            return int(quoted[2]), quoted[3]
        if (plain := _SEEDED.fullmatch(line)) and not _file_at_start(line, self.folders):
            return int(plain[1]), plain[2]
        return None

    def _name(self, text: str) -> tuple[str, str]:
        """The name that a row starts with, and its specifics."""
        if quoted := _QUOTED.fullmatch(text):
            name, rest = quoted[2], quoted[3]
            if rest.startswith('"'):
                rest = " ".join(trimmed(split(rest, ";" if '";' in rest else ",")))
        elif not _BREAK.search(text):
            return text, ""
        elif end := _file_at_start(text, self.folders):
            name, rest = text[:end], text[end:].lstrip(" \t,;")
        else:
            name, _, rest = " ".join(text.split()).partition(" ")
            stem, mark, answer = name.replace(";", ",").rpartition(",")
            if mark and not rest and answer.upper() in ANSWERS:
                name, rest = name[: len(stem)], answer
        return name, " ".join(rest.split())


def _file_at_start(text: str, folders: Sequence[Path]) -> int:
    """The length of the longest start of a row that names a file, or 0."""
    ends = [gap.start() for gap in islice(_BREAK.finditer(text), _MOST_BREAKS)] if folders else []
    for end in (len(text), *reversed(ends)):
        for folder in folders:
            if end and exists_in(folder, text[:end]):
                return end
    return 0


def _is_name(word: str) -> bool:
    """Whether a second column looks more like a name than like specifics."""
    return (
        as_number(word) is None
        and word.upper() not in ANSWERS
        and not (_OPTION.match(word) or _OPTIMUM.match(word))
    )


def _conflict(name: str, specifics: str, line: int) -> InputError:
    if not name:
        return InputError("the instance has no name")
    return InputError(
        f"instance {excerpt(name)} has other specifics on line {line}, {excerpt(specifics)}",
        remedy="If its name holds a space, mend the path or put it in double quotes",
    )
