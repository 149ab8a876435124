"""A scenario's instance sets: read, found on disk, disjoint and matched with features."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from smac_racing.aclib.entries import Entries
from smac_racing.aclib.features import read_features, rows_for
from smac_racing.aclib.instances import exists_in, path_in, probes, read_instances
from smac_racing.aclib.paths import Paths
from smac_racing.aclib.text import some
from smac_racing.errors import InputError
from smac_racing.problem import Features
from smac_racing.runs import Instance

NO_INSTANCE = Instance("no_instance")  # SMAC2's name for it

_KEYS = {
    "training": ("instance_file", "instance_seed_file"),
    "intermediate": ("intermediate_instance_file",),
    "test": ("test_instance_file", "test_instance_seed_file"),
}


class InstanceSets:
    """Problems and warnings go to those of `entries`."""

    def __init__(self, entries: Entries, paths: Paths) -> None:
        self._entries, self._paths = entries, paths
        self._keys = {role: key for role, keys in _KEYS.items() for key in keys if key in entries}
        self._listed: dict[str, str] = {}  # each name as its list spells it
        self.of: dict[str, tuple[Instance, ...]] = dict.fromkeys(_KEYS, ())
        self.features: Features | None = None
        if not (self._keys and entries.get("use_instances", True)):
            self.of["training"] = (NO_INSTANCE,)
            if "use_instances" not in entries:
                entries.warnings.append(
                    f"there is no instance_file, so the solver gets the instance {NO_INSTANCE.name}"
                )
            return
        for role, key in self._keys.items():
            with entries.problems.at():
                self.of[role] = self._read(role, key)
        self._require_disjoint()
        if "feature_file" in entries and not entries.get("skip_features"):
            with entries.problems.at():
                self.features = self._read_features()

    def _read(self, role: str, key: str) -> tuple[Instance, ...]:
        entries, execdir = self._entries, self._paths.execdir
        path = self._paths.find(key)
        suffix = entries.get("instance_suffix", "")
        folders = list(dict.fromkeys([execdir, path.absolute().parent, *self._paths.bases(key)]))
        instances = read_instances(
            path,
            seeded="seed" in key,
            suffix=entries.get("test_instance_suffix", suffix) if role == "test" else suffix,
            folders=folders,
            warnings=entries.warnings,
        )
        names = [instance.name for instance in instances]
        moves_along = not Path(entries.get(key)).is_absolute() and entries.get(key)[0] != "~"
        if path.is_dir():
            folder = Path(os.path.normpath(path.absolute()))
            inside = [Instance(name.removeprefix(f"{path}/")) for name in names]
            start = folder.parent.resolve() / folder.name
            instances = _seen_from(execdir, start, inside, moves_along)
        elif (base := self._base(path, names, folders)) != execdir:
            instances = _seen_from(execdir, base.resolve(), instances, moves_along)
        self._listed |= {each.name: name for each, name in zip(instances, names, strict=True)}
        return instances

    def _base(self, path: Path, names: list[str], folders: list[Path]) -> Path:
        """The folder from which a list's names are files: normally the solver's own."""
        entries, execdir = self._entries, folders[0]
        sample = probes(names)
        base = next((f for f in folders if any(exists_in(f, name) for name in sample)), execdir)
        absent = [name for name in names if not exists_in(base, name)]
        if absent and (len(absent) < len(names) or entries.get("check_instances_exist")):
            cause = f"{len(absent)} of its {len(names)} instances are missing: {some(absent)}"
            entries.problems.add(InputError(cause, path, remedy=f"They were sought from {base}"))
        elif absent and "/" in names[0]:
            entries.warnings.append(
                f"{path}: no instance is a file, seen from {base}, so they are passed as mere names"
            )
        elif base != execdir:
            entries.warnings.append(
                f"{path}: its names lead from {base}, so they are rewritten to lead from execdir"
            )
        return base

    def _require_disjoint(self) -> None:
        execdir = str(self._paths.execdir)
        places = {
            role: {_place(execdir, each.name): each.name for each in instances}
            for role, instances in self.of.items()
        }
        if places["test"] and places["test"].keys() == places["training"].keys():
            self._entries.warn(
                self._keys["test"],
                "overlaps the training list entirely, so it is ignored",
                "The job goes on as it does without a test list",
            )
            self.of["test"], places["test"] = (), {}
        for first, second in combinations(places, 2):
            if both := [name for place, name in places[second].items() if place in places[first]]:
                self._entries.problems.add(
                    self._entries.error(
                        self._keys[second],
                        f"overlaps the {first} list in {some(both)}",
                        "Keep each instance in one list, or the result flatters the winner",
                    )
                )

    def _read_features(self) -> Features | None:
        path = self._paths.find("feature_file")
        features = read_features(path, self._entries.warnings)
        if not features.names:
            self._entries.warnings.append(f"{path}: there is no column of features")
            return None
        features = rows_for(features, self._listed, self._paths.execdir)
        present = set(features.instances)
        for role, instances in self.of.items():
            if absent := [each.name for each in instances if each.name not in present]:
                error = InputError(f"no feature row for the {role} instance {some(absent)}", path)
                if role == "training":
                    self._entries.problems.add(error)
                else:
                    self._entries.warnings.append(str(error))
        return features if present else None


def _place(folder: str, name: str) -> str:
    return os.path.normpath(path_in(folder, name))


def _seen_from(
    execdir: Path, folder: Path, instances: Iterable[Instance], moves_along: bool
) -> tuple[Instance, ...]:
    """Relative if they can be, so that a scenario's folder can move and its job still resume."""
    inside, start = path_in(execdir, ""), str(folder)
    way = os.path.relpath(folder, execdir) if moves_along else start

    def seen(name: str) -> str:
        place = _place(start, name)
        return place.removeprefix(inside) if place.startswith(inside) else _place(way, name)

    return tuple(replace(each, name=seen(each.name)) for each in instances)
