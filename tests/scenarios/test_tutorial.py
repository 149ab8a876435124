import json
import os
import re
import subprocess
import sys
from pathlib import Path

GUIDE = Path(__file__).parents[2] / "docs" / "guide"


def test_the_commands_of_the_tutorial_work(tmp_path):
    pages = (GUIDE / "tutorial.md").read_text() + (GUIDE / "results.md").read_text()
    script = "".join(re.findall(r"^```sh\n(.*?)^```", pages, re.S | re.M))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "status solved" in done.stdout
    assert re.search(r"^--rule=.*\ninstances +configuration", done.stdout, re.M)
    assert json.loads((tmp_path / "first" / "result.json").read_text())["test"]["instances"] == 10
    assert (tmp_path / "first" / "report.html").is_file()
