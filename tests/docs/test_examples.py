import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("benchmarks/*.md"), *ROOT.glob("docs/**/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def run(words, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path}
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_python_examples_run_and_leave_no_file(tmp_path):
    output = run(
        [sys.executable, "-c", "".join(blocks("docs/guide/python.md", "python"))], tmp_path
    )
    assert "faster than the default" in output
    assert list(tmp_path.iterdir()) == []


def test_the_command_line_examples_run(tmp_path):
    output = run(["sh", "-ec", "".join(blocks("docs/reference/command-line.md", "sh"))], tmp_path)
    assert "Ceiling" in output and "The job is finished." in output
    assert '"winner": "a"' in output


def test_the_races_print_what_the_manual_shows(tmp_path):
    page = "docs/reference/protocols.md"
    table, *races = blocks(page, "sh")
    for command, shown in zip(races, blocks(page, "text"), strict=True):
        assert shown in run(["sh", "-ec", f"exec 2>&1\n{table}{command}"], tmp_path)


def test_every_command_has_a_section(tmp_path):
    usage = run(["smac-racing", "--help"], tmp_path)
    commands = re.findall(r"^  (\w+)  +\w", usage, re.M)
    page = (ROOT / "docs/reference/command-line.md").read_text()
    assert commands
    assert [name for name in commands if f"\n## {name}\n" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
