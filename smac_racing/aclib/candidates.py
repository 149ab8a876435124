"""Candidates from other tools' output, our own, and plain lists, mixed freely."""

from __future__ import annotations

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from smac_racing.aclib.candidate_lists import parse_list
from smac_racing.aclib.text import File, Problems, read_text
from smac_racing.aclib.trajectory import (
    MOST_MEGABYTES,
    SMAC3_STATE,
    NoIncumbent,
    is_empty_smac3_run,
    parse_steps,
)
from smac_racing.errors import InputError
from smac_racing.runs import Config
from smac_racing.space import Space
from smac_racing.store.documents import JOB, PLAN, RESULT

log = logging.getLogger(__name__)

MOST_CANDIDATES = 100_000
MOST_FILES = 200_000  # in the folders that are searched

_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".jsonl", ".args", ".cfg")
_TRAJECTORY = re.compile(
    r"(?:detailed-)?traj-run-(.*)\.\w+|(.*traj_[0-9]+)\.\w+|traj(?:_\w+)?\.\w+"
)
# What SMAC, ParamILS and AClib leave beside their trajectories: every configuration tried.
_BY_PRODUCT = re.compile(
    r"paramstrings|uniq_configurations|runs_and_results|validation|live-rundata|runhistory"
    r"|configspace|log-|.*-(log|result|test)_[0-9]+\.txt$"
)
_PEEK_CHARACTERS = 2**16
_FORMS = "Give a trajectory, a CSV or JSON list, or lines of -name value"


class _Found(NamedTuple):
    source: tuple[str, ...]  # the parts of its file's path, without the suffix
    label: str | None  # the name that the file gives it
    number: int | None  # its place in a file of several
    config: Config


def read_candidates(paths: Iterable[File], space: Space) -> dict[str, Config]:
    """Each list's configurations and each trajectory's final incumbent, by name.

    Folders are searched in sorted order. A candidate is named by its list, or else by as much of
    the end of its file's path as tells it from the others.
    """
    problems, found, seen = Problems(), list[_Found](), set[Path]()
    empty: list[NoIncumbent] = []
    for path in map(Path, paths):
        with problems.at(path):
            searched = os.path.isdir(path)  # noqa: PTH112
            files = list(_search(path, space)) if searched else [path]
            if not files:
                raise InputError("the folder holds no candidate", remedy=_FORMS)
            for file in files:
                with problems.at(file):
                    if (real := Path(os.path.realpath(file))) not in seen:
                        seen.add(real)
                        try:
                            found += _read_file(file, space)
                        except NoIncumbent as error:
                            empty.append(error)
        if len(found) > MOST_CANDIDATES:
            raise InputError(f"there are more than the limit of {MOST_CANDIDATES} candidates", path)
    problems.raise_any()
    for each in empty:
        if not found:
            raise each
        log.warning(f"{each.file}: passed over, since this run has no incumbent")
    return dict(zip(_names(found), (each.config for each in found), strict=True))


def _read_file(file: Path, space: Space) -> list[_Found]:
    text = read_text(file, MOST_MEGABYTES)
    folder = Path(os.path.normpath(file.absolute().parent))
    source = (*folder.parts, Path(file.name.removesuffix(".gz")).stem)
    if steps := parse_steps(text, file, space):
        # SMAC3 gives every run's files the same names, so its folder says more.
        if file.name == SMAC3_STATE or re.fullmatch(r"traj(_old|_aclib2)?", source[-1]):
            source = (*source[:-2], f"seed-{source[-2]}" if source[-2].isdigit() else source[-2])
        return [_Found(source, None, None, steps[-1].incumbent(file, space).config)]
    if _TRAJECTORY.fullmatch(file.name) and not text.strip():
        raise NoIncumbent("the trajectory is empty", file)
    if text.count("\n") > 100 * MOST_CANDIDATES or not (listed := parse_list(text, file, space)):
        raise InputError("no candidate could be recognised here", remedy=_FORMS)
    if len(listed) > MOST_CANDIDATES:
        raise InputError(f"there are more than the limit of {MOST_CANDIDATES} candidates")
    source = source[:-1] if file.name == RESULT else source
    problems, found = Problems(), []
    for number, each in enumerate(listed, 1):
        with problems.at_line(file, each.line):
            try:
                config = space.configuration(each.values)
            except InputError as error:
                cause = f"candidate {each.name or number}: {error.cause}"
                raise InputError(cause, remedy=error.remedy) from None
            found.append(_Found(source, each.name, number if len(listed) > 1 else None, config))
    problems.raise_any()
    return found


def _search(root: Path, space: Space) -> Iterator[Path]:
    """The files that hold candidates; of one run's several trajectories, only one."""
    count = 0
    for parent, children, names in os.walk(root):
        folder, count = Path(parent), count + len(names)
        if count > MOST_FILES:
            raise InputError(f"the folder has more than the limit of {MOST_FILES} files")
        children[:] = sorted((child for child in children if child[0] != "."), key=_natural)
        if SMAC3_STATE in names and is_empty_smac3_run(folder / SMAC3_STATE):
            continue
        if SMAC3_STATE in names or {RESULT, JOB} <= set(names):
            children.clear()
            yield folder / (SMAC3_STATE if SMAC3_STATE in names else RESULT)
            continue
        if JOB in names and PLAN in names:
            raise InputError("this job has not finished", folder, remedy="Resume it first")
        runs = set()
        for name in sorted(names, key=lambda name: (name.startswith("detailed-"), _natural(name))):
            if name[0] == "." or not name.lower().removesuffix(".gz").endswith(_SUFFIXES):
                continue
            if trajectory := _TRAJECTORY.fullmatch(name):
                if trajectory.groups() not in runs:
                    runs |= {trajectory.groups()} if _has_content(folder / name) else set()
                    yield folder / name
            elif not _BY_PRODUCT.match(name) and _looks_relevant(folder / name, space):
                yield folder / name


def _has_content(file: Path) -> bool:
    return file.is_file() and file.stat().st_size > 0


def _looks_relevant(file: Path, space: Space) -> bool:
    """Whether a file starts like a trajectory, or like a list that names our parameters."""
    try:
        start = read_text(file, MOST_MEGABYTES, comments=True)[:_PEEK_CHARACTERS]
    except InputError:
        return False
    if start.lstrip()[:1] in ("{", "["):
        keys = set(re.findall(r'"([^"\n]*)"\s*:', start))
        return "incumbent" in keys or 2 * len(keys & set(space.names)) >= min(
            len(space.names), max(len(keys), 1)
        )
    try:
        head = "\n".join(start.split("\n")[:30])
        if parse_steps(head, file, space):
            return True
        listed = parse_list(head, file, space)
    except InputError:  # a faulty list is still a list, and its fault is to be reported
        words = {word.lstrip("-") for word in re.findall(r"""[^\s,;="']+""", start[:1000])}
        return not words.isdisjoint(space.names) and not re.search(r"[\]}]\s*\[", start)
    return any(name in space.columns for each in listed or () for name in each.values)


def _natural(name: str) -> list[tuple[int, str]]:
    """Sorts run-2 before run-10."""
    return [(len(p), p) if p.isdigit() else (0, p) for p in re.split(r"([0-9]+)", name)]


def _names(found: list[_Found]) -> list[str]:
    shortest = _distinct_ends({each.source for each in found})
    labels = Counter(each.label for each in found)
    names: dict[str, None] = {}
    for each in found:
        name = shortest[each.source]
        if each.label is not None and labels[each.label] == 1:
            name = each.label
        elif each.label is not None or each.number is not None:
            name = f"{name}:{each.label or each.number}"
        if name == "default":  # in a result, that word means the space's default
            name = f"{shortest[each.source]}:default"
        names[f"{name}#{len(names) + 1}" if name in names else name] = None
    return list(names)


def _distinct_ends(sources: set[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    """The shortest end of each path that no other path has."""
    ends: dict[tuple[str, ...], str] = {}
    for length in range(1, max(map(len, sources), default=0) + 1):
        counts = Counter(source[-length:] for source in sources)
        for source in sources - ends.keys():
            if counts[source[-length:]] == 1:
                ends[source] = "/".join(source[-length:])
    return ends
