"""Who takes part: a peer, or a variant of ours from the working tree or from any commit."""

from __future__ import annotations

import ast
import shutil
import subprocess
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.arenas.recording import digest
from benchmarks.arenas.tuners import PEERS
from smac_racing import InputError

ROOT = Path(__file__).parents[2]
SOURCES = ("smac_racing", "plugins", "pyproject.toml")
RELEASES = {"0.2.0": "9c70df1"}
KEPT = (*PEERS, *RELEASES)  # whose results are stored with the recordings


@dataclass(frozen=True)
class Entrant:
    name: str
    tuner: str
    arguments: dict[str, Any] = field(default_factory=dict)
    revision: str | None = None  # of ours; None is the working tree
    key: str = ""  # changes whenever the results might

    @classmethod
    def named(cls, name: str) -> Entrant:
        """`irace`, `ours`, `0.2.0` or `HEAD~2`; the last three may end in `:refine=False,...`."""
        if name in PEERS:
            return cls(name, name, key=name)
        version, _, call = name.partition(":")
        arguments = _keywords(call)
        if version == "ours":
            files = [file for top in SOURCES for file in sorted((ROOT / top).rglob("*.py"))]
            source = b"".join(map(Path.read_bytes, files))
            return cls(name, "ours", arguments, key=digest(source + call.encode()))
        if name in RELEASES:
            return cls(name, "ours", revision=RELEASES[name], key=name)
        commit = _git("rev-parse", "--verify", f"{RELEASES.get(version, version)}^{{commit}}")
        return cls(name, "ours", arguments, commit.decode().strip(), digest(commit + call.encode()))

    def results_file(self, arena: Path, scratch: Path) -> Path:
        folder = arena / "results" if self.name in KEPT else scratch / arena.name
        return folder / f"{self.key}.jsonl"

    def export(self, folder: Path) -> None:
        """Put its source where later edits cannot reach it, with its own entry points."""
        if self.revision:
            archive = _git("archive", self.revision, *SOURCES)
            subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        else:
            for name in SOURCES:
                copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
                copy(ROOT / name, folder / name)
        shutil.copytree(
            ROOT / "benchmarks", folder / "benchmarks", ignore=shutil.ignore_patterns("recorded")
        )
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        (info := folder / f"smac_racing-{project['version']}.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: smac-racing\nVersion: {project['version']}\n")
        (info / "entry_points.txt").write_text(
            "".join(
                f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in points.items())
                for group, points in project["entry-points"].items()
            )
        )


def _keywords(text: str) -> dict[str, Any]:
    try:
        call = ast.parse(f"tune({text})", mode="eval").body
        if not isinstance(call, ast.Call) or call.args:
            raise ValueError(text)
        return {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
    except (SyntaxError, ValueError):
        remedy = "Write them as in Python: ours:refine=False,validation='te-pri'"
        raise InputError(f"{text} are no arguments for tune", remedy=remedy) from None


def _git(*words: str) -> bytes:
    done = subprocess.run(["git", *words], cwd=ROOT, capture_output=True)
    if done.returncode:
        remedy = f"Name ours, a commit, or one of {', '.join(KEPT)}"
        raise InputError(f"git {' '.join(words)}: {done.stderr.decode().strip()}", remedy=remedy)
    return done.stdout
