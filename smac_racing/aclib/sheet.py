"""CSV files as people and spreadsheets save them: any usual separator, titles and blank rows."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from smac_racing.aclib.text import File, excerpt, placed, read_text
from smac_racing.arrays import Floats
from smac_racing.errors import InputError

MOST_MEGABYTES = 1024
SEPARATORS = ("\t", ";", ",", "|")  # on a tie the first wins: a comma may be a decimal one
MISSING = frozenset({"", "na", "n/a", "nan", "?", "-", "null", "none", "#n/a"})

_SAMPLED_ROWS = 20
_FILLER = ' \t,;|"\N{NO-BREAK SPACE}'
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+")


def split(line: str, separator: str) -> list[str]:
    """A row's cells, stripped."""
    if '"' not in line:
        cells = line.split(None if separator == " " else separator)
    else:
        try:
            cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"this is no CSV row: {error}") from None
    return [cell.strip() for cell in cells]


def trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]


def filled_rows(text: str) -> list[tuple[int, str]]:
    """Each line that holds more than separators, with its number."""
    return [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.lstrip(_FILLER)]


@dataclass(frozen=True)
class Matrix:
    """A header over rows that each hold a name and numbers. NaN is a missing number."""

    columns: tuple[str, ...]
    rows: tuple[str, ...]
    values: Floats
    header_line: int
    lines: tuple[int, ...]


def read_matrix(file: File) -> Matrix:
    rows = filled_rows(read_text(file, MOST_MEGABYTES))
    if len(rows) < 2:
        raise InputError("a header and at least one row are needed", file)
    try:
        separator, width = _layout([line for _, line in rows])
        start, header = _header(rows, separator, width)
    except InputError as error:
        raise placed(error, file) from None
    body = [row for row in rows[start + 1 :] if row[1].lstrip()[0] != "#" or separator in row[1]]
    if not body:
        raise InputError("no row follows the header", file, rows[start][0])
    names, values = _plain_numbers(body, separator, len(header)) or _any_numbers(
        body, separator, len(header), file
    )
    return Matrix(
        tuple(header[1:]), tuple(names), values, rows[start][0], tuple(n for n, _ in body)
    )


def _layout(lines: list[str]) -> tuple[str, int]:
    """The separator that most rows agree on, and how many cells they then have."""
    sample = lines[:_SAMPLED_ROWS] + lines[_SAMPLED_ROWS:][-_SAMPLED_ROWS:]
    for separators in (SEPARATORS, (" ",)):
        votes: list[tuple[int, str, int]] = []
        for separator in separators:
            rows = [trimmed(split(line, separator)) for line in sample]
            rows = [cells for cells in rows if len(cells) > 1 and not cells[0].endswith(",")]
            numeric = [cells for cells in rows if _is_number(cells[-1])]
            if numeric and (separator != " " or len(numeric) * 2 >= len(sample)):
                width, count = max(
                    Counter(map(len, rows)).items(), key=lambda item: (item[1], item[0])
                )
                votes.append((count, separator, width))
        if votes:
            return max(votes, key=lambda vote: vote[0])[1:]
    return ",", 1


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return cell.lower() in MISSING
    return True


def _header(rows: list[tuple[int, str]], separator: str, width: int) -> tuple[int, list[str]]:
    """The first row as wide as the data; narrower ones above it are titles."""
    for place, (_, line) in enumerate(rows[:_SAMPLED_ROWS]):
        cells = trimmed(split(line, separator))
        if len(cells) >= width:
            if place and all(map(_is_number, cells[1:])):
                return _odd_header(rows[place - 1][1], width, place - 1) or (place, cells)
            return place, cells
    raise InputError(f"none of the first {_SAMPLED_ROWS} rows is a header of {width} columns")


def _odd_header(line: str, width: int, place: int) -> tuple[int, list[str]] | None:
    """A header with a separator of its own, or (as R writes it) no cell above the names."""
    for separator in (*SEPARATORS, " "):
        cells = trimmed(split(line, separator))
        if separator == " " and '"' not in line:
            continue
        if len(cells) == width or len(cells) == width - 1 > 1:
            return place, [""] * (width - len(cells)) + cells
    return None


def _plain_numbers(
    body: list[tuple[int, str]], separator: str, width: int
) -> tuple[list[str], Floats] | None:
    """The fast way, for rows with nothing unusual in them."""
    names = []

    def numbers() -> Iterator[str]:
        for line in (row[1] for row in body):
            if line[0] == '"':
                name, _, rest = line[1:].partition('"' + separator)
            else:
                name, _, rest = line.partition(separator)
            if '"' in name or not (rest := rest.rstrip(f" {separator}")):
                raise ValueError("an unusual row")
            names.append(name.strip())
            yield rest

    try:
        values = np.loadtxt(numbers(), delimiter=separator, comments=None, quotechar='"', ndmin=2)
    except ValueError:
        return None
    return (names, values) if values.shape == (len(body), width - 1) else None


def _any_numbers(
    body: list[tuple[int, str]], separator: str, width: int, file: File
) -> tuple[list[str], Floats]:
    names, values = [], np.empty((len(body), width - 1))
    marks = _DecimalMarks(separator)
    for row, (number, line) in enumerate(body):
        try:
            cells = line.split(separator) if '"' not in line and separator != " " else []
            cells = cells if len(cells) == width else split(line, separator)
            if len(cells) < width or any(cells[width:]):
                count = len(trimmed(cells))
                raise InputError(f"the row has {count} cells, and the header has {width}")
            names.append(cells[0].strip())
            values[row] = _numbers(marks.pointed(cells[1:width], number))
        except InputError as error:
            raise placed(error, file, number) from None
    marks.require_certainty(file)
    return names, values


def _numbers(cells: list[str]) -> list[float]:
    try:
        return list(map(float, cells))
    except ValueError:
        pass
    try:
        return [np.nan if cell.strip().lower() in MISSING else float(cell) for cell in cells]
    except ValueError:
        wrong = next((cell for cell in cells if not _is_number(cell.strip())), "")
        raise InputError(
            f"{excerpt(wrong.strip())} is no number",
            remedy="Only the first column holds names. Write no units or thousands separators",
        ) from None


class _DecimalMarks:
    """Reads a comma in a number as a decimal point, unless it might group thousands."""

    def __init__(self, separator: str) -> None:
        self.decided = separator == ";"  # which spreadsheets use because commas are decimal
        self.point = False
        self.comma: tuple[int, str] | None = None

    def pointed(self, cells: list[str], line: int) -> list[str]:
        row = "\n".join(cells)
        self.point = self.point or "." in row
        if "," not in row:
            return cells
        if self.comma is None or not self.decided:
            commas = [cell.strip() for cell in cells if "," in cell]
            self.comma = self.comma or (line, commas[0])
            self.decided = self.decided or not all(map(_THOUSANDS.fullmatch, commas))
        return row.replace(",", ".").split("\n")

    def require_certainty(self, file: File) -> None:
        if self.comma and (self.point or not self.decided):
            raise InputError(
                f"the comma in {excerpt(self.comma[1])} may be a decimal mark or group thousands",
                file,
                self.comma[0],
                remedy="Write numbers with a decimal point and no thousands separators",
            )
