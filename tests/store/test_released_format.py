"""A folder written by the first release must keep opening. Never regenerate `format-1`."""

import json
import shutil
from pathlib import Path

from smac_racing.cli.main import main

STORED = Path(__file__).with_name("format-1")


def test_a_format_1_job_resumes_without_a_run_and_has_a_report(tmp_path, capsys):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    out = tmp_path / "out"
    expected = json.loads((out / "result.json").read_text())
    journals = sorted(out.rglob("*.jsonl"))
    assert main(["status", str(out)]) == 0
    assert f"Winner: {expected['winner']}" in capsys.readouterr().out
    assert main(["report", str(out)]) == 0
    assert expected["winner"] in (out / "report.html").read_text()
    capsys.readouterr()

    words = ["--scenario-file", str(tmp_path / "scenario.txt"), "--output-dir", str(out)]
    assert main([*words, "--workers", "1", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    for key in ("winner", "candidates", "eliminated", "cpu_seconds"):
        assert result[key] == expected[key]
    assert result["test"]["speedup"] == expected["test"]["speedup"]
    assert sorted(out.rglob("*.jsonl")) == journals
