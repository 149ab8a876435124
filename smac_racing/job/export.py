"""The files that a finished job leaves for its user."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path

from smac_racing.formatting import write_csv
from smac_racing.job.result import Result
from smac_racing.runs import Outcome
from smac_racing.store.folder import Store
from smac_racing.store.journal import OUTCOME_FIELDS, writing

RUN_COLUMNS = "phase", "search", "candidate", "configuration", "instance", "seed", "cap"


def write_result(store: Store, result: Result) -> None:
    """An earlier, different result moves to results/ rather than being overwritten."""
    path, text = store.folder / "result.json", result.to_json() + "\n"
    with store.replacing("result.json") as draft:
        draft.write_text(text)
        earlier, now = store.read("result.json"), store.read(draft.name)
        if earlier is not None and _repeatable(earlier) != _repeatable(now):
            _archive(path)


def write_tables(
    store: Store,
    names: Mapping[str, str],
    parameters: Sequence[str],
    on_run: Callable[[Outcome], None],
) -> None:
    """runs.csv and configurations.csv. `names` is by id; `on_run` saves reading all runs again."""

    def rows() -> Iterator[tuple[object, ...]]:
        for scope, config, instance, seed, cap, outcome, *where in store.records():
            on_run(outcome)
            phase, _, search = scope.partition("/")
            ending = (getattr(outcome, name) for name in OUTCOME_FIELDS)
            yield phase, search, names.get(config), config, instance, seed, cap, *ending, *where

    with store.replacing("runs.csv") as draft:
        write_csv(draft, [*RUN_COLUMNS, *OUTCOME_FIELDS, "host", "ended", "early"], rows())
    configs = store.each_config()
    table = ([key, names.get(key), *map(config.get, parameters)] for key, config in configs)
    with store.replacing("configurations.csv") as draft:
        write_csv(draft, ["configuration", "candidate", *parameters], table)


def _repeatable(result: object) -> object:
    return result | {"measured": None} if isinstance(result, dict) else result


def _archive(path: Path) -> None:
    folder = path.parent / "results"
    copies = (folder / f"{number}.json" for number in count(1))
    with writing(folder):
        folder.mkdir(exist_ok=True)
        next(copy for copy in copies if not copy.exists()).write_bytes(path.read_bytes())
