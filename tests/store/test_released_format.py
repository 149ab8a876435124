"""Folders written by earlier releases must keep opening. Never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest

from smac_racing.cli.main import main

RELEASED = [
    ("format-1", "out", []),
    ("format-1-0.2.0", "refined", ["--refine", "true"]),
    ("format-1-0.2.0", "unrefined", ["--refine", "false"]),
]


@pytest.mark.parametrize(("scenario", "folder", "flags"), RELEASED)
def test_a_job_resumes_without_repeating_a_run_and_has_a_report(
    scenario, folder, flags, tmp_path, capsys
):
    shutil.copytree(Path(__file__).with_name(scenario), tmp_path, dirs_exist_ok=True)
    out = tmp_path / folder
    expected = json.loads((out / "result.json").read_text())
    journals = sorted(out.rglob("*.jsonl"))
    assert main(["status", str(out)]) == 0
    assert f"Winner: {expected['winner']}" in capsys.readouterr().out
    assert main(["report", str(out)]) == 0
    assert expected["winner"] in (out / "report.html").read_text()
    capsys.readouterr()

    words = ["--scenario-file", str(tmp_path / "scenario.txt"), "--output-dir", str(out)]
    assert main([*words, *flags, "--workers", "1", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    for key in ("winner", "candidates", "eliminated", "refinement"):
        assert result[key] == expected.get(key)
    result["cpu_seconds"].pop("confirm", None)  # answers that the release took on trust
    assert result["cpu_seconds"] == pytest.approx(expected["cpu_seconds"], rel=1e-12)
    assert result["test"]["speedup"] == expected["test"]["speedup"]
    assert sorted(p for p in out.rglob("*.jsonl") if p.parent.name != "confirm") == journals
