"""Trajectories: those of SMAC2, SMAC3 and ParamILS are read, and those AClib seeks are written."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from smac_racing.aclib.assignments import leading_pairs
from smac_racing.aclib.sheet import filled_rows, split, trimmed
from smac_racing.aclib.text import File, excerpt, parse_json, placed, read_text
from smac_racing.errors import InputError, JobError
from smac_racing.runs import Incumbent, plain_value
from smac_racing.space import Space
from smac_racing.space.parameter import as_number

MOST_MEGABYTES = 64
MOST_HISTORY_MEGABYTES = 512
SMAC3_STATE = "intensifier.json"
DEFAULT_RUNGROUP = "smac-racing"

_HEADER = re.compile(r'"?(CPU\sTime\sUsed|Total\sTime)\b|Run\s[0-9]+[\s,;]*$', re.IGNORECASE)
_CELL = r"""\s*+"?\s*+([-+]?(?:[0-9.]++(?:E[-+]?[0-9]+)?|inf(?:inity)?|nan))\s*?"?[ ]*[,;\t]"""
_ROW = re.compile(_CELL * 5, re.IGNORECASE)
_TITLE_ROWS = 5
_COLUMNS = (
    '"CPU Time Used","Estimated Training Performance","Wallclock Time","Incumbent ID",'
    '"Automatic Configurator (CPU) Time",'
)


class Step(NamedTuple):
    """An incumbent as its file spells it."""

    line: int | None
    values: Mapping[str, Any]
    cost: Any
    cpu_seconds: Any
    wall_seconds: Any
    runs: Any = 0

    def incumbent(self, file: File, space: Space) -> Incumbent:
        try:
            config = space.configuration(self.values)
        except InputError as error:
            raise placed(error, file, self.line) from None
        cost = as_number(self.cost)
        cpu, wall, runs = (as_number(figure) or 0.0 for figure in self[3:])
        return Incumbent(config, float("inf") if cost is None else cost, cpu, wall, int(runs))


class NoIncumbent(InputError):
    """The run ended before it had one."""


def read_trajectory(path: File, space: Space) -> list[Incumbent]:
    """Every incumbent, the final one last. `path` may be the folder of one SMAC3 2.x run."""
    file = Path(path) / SMAC3_STATE if Path(path).is_dir() else Path(path)
    steps = parse_steps(read_text(file, MOST_MEGABYTES), file, space)
    if steps is None:
        raise InputError("this is no trajectory of SMAC or ParamILS", file)
    return [step.incumbent(file, space) for step in steps]


def parse_steps(text: str, file: Path, space: Space) -> list[Step] | None:
    """The steps, of which there is at least one; or None if the text is no trajectory."""
    rows = [(number, line.strip()) for number, line in filled_rows(text)]
    headers = [place for place, row in enumerate(rows[:_TITLE_ROWS]) if _HEADER.match(row[1])]
    if file.name == SMAC3_STATE:
        steps = list(_smac3_steps(parse_json(text, file), file))
    elif rows and re.match(r'\{.*"incumbent"\s*:', rows[0][1]):
        steps = [_json_step(number, line, file) for number, line in rows]
    elif headers or (rows and _ROW.match(rows[0][1]) and "='" in rows[0][1]):
        steps = list(_csv_steps(rows[headers[0] if headers else 0 :], file, space))
    else:
        return None
    if not steps:
        raise NoIncumbent("the trajectory has no incumbent", file)
    return steps


def _csv_steps(rows: list[tuple[int, str]], file: Path, space: Space) -> Iterator[Step]:
    paramils = rows[0][1].lower().startswith("run")
    for number, line in rows:
        if _HEADER.match(line):
            continue
        try:
            start = _ROW.match(line)
            if not start:
                raise InputError(f"{excerpt(line)} is not five numbers and a configuration")
            values = _row_values(line, start.end(), space)
        except InputError as error:
            raise placed(error, file, number) from None
        cpu, cost, third = start.groups()[:3]
        # ParamILS's text file counts runs where the others give the wall time.
        yield Step(number, values, cost, cpu, *((cpu, third) if paramils else (third, 0)))


def _row_values(line: str, start: int, space: Space) -> dict[str, str]:
    values, end = leading_pairs(line, start)
    rest = trimmed(split(line[end:].strip(' \t,;"'), line[start - 1]))
    if not values and len(rest) == len(space.names):  # old ParamILS: values alone, by name
        return dict(zip(sorted(space.names), rest, strict=True))
    # SMAC2 may add its prediction. Anything else is a row that was cut off.
    if not values or any("=" in cell or cell[:1] not in "0123456789-NI" for cell in rest):
        raise InputError(f"expected name='value' at {excerpt(line[end:].strip())}")
    return values


def _json_step(number: int, line: str, file: Path) -> Step:
    entry = parse_json(line, file, number)
    values = entry.get("incumbent") if isinstance(entry, dict) else None
    if isinstance(values, list) and all("=" in str(pair) for pair in values):
        values = dict(str(pair).split("=", 1) for pair in values)
    if not isinstance(values, dict):
        raise InputError("the line has no incumbent", file, number)
    figures = ("cost", "cpu_time", "wallclock_time", "evaluations")
    return Step(number, values, *(entry.get(name) for name in figures))


def is_empty_smac3_run(state: Path) -> bool:
    """SMAC3 2.x writes a run's files when its facade is made, before there is any incumbent."""
    content = parse_json(read_text(state, MOST_MEGABYTES), state)
    keys = "trajectory", "incumbent_ids"
    return isinstance(content, dict) and all(content.get(key) == [] for key in keys)


def _smac3_steps(state: Any, file: Path) -> Iterator[Step]:
    """SMAC3 2.x numbers its incumbents, and keeps their values in the run history."""
    history_file = file.with_name("runhistory.json")
    history = parse_json(read_text(history_file, MOST_HISTORY_MEGABYTES), history_file)
    try:
        items = state["trajectory"] or [{"config_ids": state["incumbent_ids"], "costs": [None]}]
        for item in items:
            if len(item["config_ids"]) > 1:
                raise InputError("the run has several objectives, so no one incumbent", file)
            for number in item["config_ids"]:
                values = dict(history["configs"][str(number)])
                yield Step(
                    None, values, item["costs"][0], 0, item.get("walltime"), item.get("trial")
                )
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        cause = f"this and runhistory.json are not as SMAC3 writes them ({error!r})"
        raise InputError(cause, file) from None


def write_trajectories(
    folder: File, rungroup: str | None, seed: int, space: Space, incumbents: Sequence[Incumbent]
) -> list[Path]:
    """Write SMAC2's files to `folder/rungroup`, and SMAC3 1.x's to `folder/run_SEED`."""
    short, detailed = [f'{_COLUMNS}"Configuration..."'], [f'{_COLUMNS}"Full Configuration"']
    listed, mapped = [], []
    defaults = {parameter.name: parameter.default for parameter in space.parameters}
    for number, step in enumerate(incumbents, 1):
        cost = 2.0**31 if step.cost == float("inf") else step.cost
        figures = [str(x) for x in (step.cpu_seconds, cost, step.wall_seconds, number, 0.0)]
        # SMAC2's validator wants a value for inactive parameters too.
        pairs = ", ".join(_pairs(space, defaults | dict(step.config)))
        short.append(", ".join([*figures, pairs]))
        detailed.append(",".join(f'"{cell}"' for cell in (*figures, pairs)))
        entry = {
            "cpu_time": step.cpu_seconds,
            "wallclock_time": step.wall_seconds,
            "evaluations": step.runs,
            "cost": cost,
        }
        listed.append(json.dumps(entry | {"incumbent": _pairs(space, step.config)}))
        mapped.append(json.dumps(entry | {"incumbent": dict(step.config)}, default=plain_value))
    smac2, smac3 = Path(folder, rungroup or DEFAULT_RUNGROUP), Path(folder, f"run_{seed}")
    files = {
        smac2 / f"traj-run-{seed}.txt": short,
        smac2 / f"detailed-traj-run-{seed}.csv": detailed,
        smac3 / "traj_old.csv": short,
        smac3 / "traj_aclib2.json": listed,
        smac3 / "traj.json": mapped,
    }
    for path, lines in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        except OSError as error:
            raise JobError(f"cannot write {path}: {error.strerror}") from error
    return list(files)


def _pairs(space: Space, config: Mapping[str, Any]) -> list[str]:
    return [f"{name}='{text}'" for name, text in sorted(space.spell(config).items())]
