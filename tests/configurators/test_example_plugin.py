import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"


@pytest.fixture
def python(tmp_path):
    """Runs Python with the example and its entry points on the path, as pip would leave them."""
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    metadata = tmp_path / "smac_racing_example-0.1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Name: {project['name']}\nVersion: 0.1.0\n")
    with (metadata / "entry_points.txt").open("w") as file:
        for group, points in project["entry-points"].items():
            print(f"[{group}]", *(" = ".join(each) for each in points.items()), sep="\n", file=file)
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{EXAMPLE}"}
    return lambda code: subprocess.check_output(
        [sys.executable, "-c", code], env=environment, cwd=tmp_path, text=True
    )


def test_it_is_listed(python):
    listed = json.loads(python("from smac_racing.cli.list import main; main(['--json'])"))
    assert listed["configurators"]["hill-climb"].startswith("Move to the first neighbour")
    assert listed["protocols"]["te-halving"] == "halve the field every 5 stages"


def test_it_keeps_the_contract(python):
    code = "import test_contract as t; t.test_configurator(); t.test_protocol(); print('kept')"
    assert python(code) == "kept\n"


def test_it_is_under_100_lines():
    files = [*EXAMPLE.glob("*.py"), EXAMPLE / "pyproject.toml"]
    assert sum(len(file.read_text().splitlines()) for file in files) < 100
