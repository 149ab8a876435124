"""Plain lists of configurations: JSON, CSV, or a line of assignments each."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from smac_racing.aclib.assignments import parse_assignments
from smac_racing.aclib.sheet import MISSING, SEPARATORS, filled_rows, split, trimmed
from smac_racing.aclib.text import File, content_lines, excerpt, parse_json, placed
from smac_racing.errors import InputError
from smac_racing.space import Space

_LABELS = ("", "name", "id", "candidate", "configuration", "config", "label", ".id.")
_TITLE_ROWS = 20
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]+([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}([.,])[0-9]{3}")


class Listed(NamedTuple):
    name: str | None
    line: int | None
    values: Mapping[str, Any]


def parse_list(text: str, file: File, space: Space) -> list[Listed] | None:
    """The configurations, or None if the text does not look like a list for this space."""
    lines = list(content_lines(text))
    if not lines:
        return None
    if lines[0][1][0] in "{[":
        return _json_list(text, lines, file, space)
    rows = filled_rows(text)
    if header := _csv_header(rows, space):
        return list(_csv_list(rows[header[0] :], header[1], file, space))
    first = re.match(r"(-*)([^\s=]+)(\s*=)?", lines[0][1])
    if not first or not (first[1] or (first[3] and first[2] in space.columns)):
        return None
    listed = []
    for number, line in lines:
        try:
            listed.append(Listed(None, number, parse_assignments(line, space)))
        except InputError as error:
            raise placed(error, file, number) from None
    merged = {name: value for each in listed for name, value in each.values.items()}
    if not first[1] and 1 < len(listed) == len(merged) == sum(len(x.values) for x in listed):
        raise InputError(
            "each line sets one parameter, so this may be one configuration or several",
            file,
            remedy="Write each configuration on one line, as -name value -name value",
        )
    return listed


def _json_list(text: str, lines: list[tuple[int, str]], file: File, space: Space) -> list[Listed]:
    if len(lines) > 1 and all(line[0] + line[-1] == "{}" for _, line in lines):
        return [_json_entry(None, parse_json(line, file, n), file, space, n) for n, line in lines]
    content = parse_json(text, file)
    if isinstance(content, dict) and isinstance(content.get("candidates"), dict | list):
        content = content["candidates"]  # our own result.json
    if isinstance(content, list):
        return [_json_entry(None, entry, file, space) for entry in content]
    if all(isinstance(entry, dict) for entry in content.values()):
        return [_json_entry(name, entry, file, space) for name, entry in content.items()]
    return [_json_entry(None, content, file, space)]


def _json_entry(
    name: str | None, entry: Any, file: File, space: Space, line: int | None = None
) -> Listed:
    if not isinstance(entry, dict):
        raise InputError(f"{excerpt(str(entry))} is no object of parameter values", file, line)
    values = {
        key: value
        for key, value in entry.items()
        if value is not None or (key in space.columns and None in space[key].choices)
    }
    if "name" not in space.columns:
        name = str(values.pop("name", "")) or name
    return Listed(name, line, values)


def _column_names(cells: list[str], space: Space) -> list[str]:
    """The parameters that header cells mean, in any letter case and with or without a dash."""
    lowered: dict[str, list[str]] = {}
    for name in space.names:
        lowered.setdefault(name.lower(), []).append(name)
    meanings = [lowered.get(c.lower()) or lowered.get(c.lower().lstrip("-"), []) for c in cells]
    return [
        names[0] if cell not in space.columns and len(names) == 1 else cell
        for cell, names in zip(cells, meanings, strict=True)
    ]


def _csv_header(rows: list[tuple[int, str]], space: Space) -> tuple[int, str] | None:
    """The place and separator of the row that names most parameters."""
    best = max(
        (
            (sum(name in space.columns for name in names), -place, separator)
            for place, (_, line) in enumerate(rows[:_TITLE_ROWS])
            if line[0] != "#"
            for separator in SEPARATORS
            for names in [_column_names([c.strip(' "') for c in line.split(separator)], space)]
            if not (names[0] and line[0] == "-" and "\t" in line)
        ),
        default=(0, 0, ""),
    )
    return (-best[1], best[2]) if best[0] else None


def _csv_list(
    rows: list[tuple[int, str]], separator: str, file: File, space: Space
) -> Iterator[Listed]:
    names: list[str] = []
    for number, line in rows:
        try:
            cells = split(line, separator)
            if not names:
                names = _column_names(trimmed(cells), space)
                if len(set(names)) < len(names):
                    raise InputError("the header names a column twice")
            elif len(cells) < len(names) or any(cells[len(names) :]):
                raise InputError(f"the row has {len(cells)} cells, and the header has {len(names)}")
            else:
                row = _csv_row(number, dict(zip(names, cells, strict=False)), separator, space)
                if row.name or row.values:
                    yield row
        except InputError as error:
            raise placed(error, file, number) from None


def _csv_row(number: int, cells: dict[str, str], separator: str, space: Space) -> Listed:
    label, values = None, {}
    for name, cell in cells.items():
        if name not in space.columns:
            if name.lower() in _LABELS:
                label = cell or label
            else:
                values[name] = cell
        elif cell in map(str, space[name].choices):
            values[name] = cell
        elif (mark := _THOUSANDS.fullmatch(cell)) and (mark[1] == ".") == (separator == ";"):
            if mark[1] == "," or space[name].kind == "integer":
                raise InputError(f"the mark in {cell} may be a decimal one or group thousands")
            values[name] = cell
        elif cell.lower() not in MISSING:
            values[name] = cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell
    return Listed(label, number, values)
