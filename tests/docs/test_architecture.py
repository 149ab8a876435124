"""The architecture page's layers and public modules are those of the code."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/dev/architecture.md").read_text()


def section(title):
    return PAGE.partition(f"## {title}\n")[2].partition("\n## ")[0]


def imported(file):
    """Our modules that a file needs when it runs."""
    tree = ast.parse(file.read_text())
    tree.body = [node for node in tree.body if not isinstance(node, ast.If)]  # TYPE_CHECKING
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module == "smac_racing":
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and str(node.module).startswith("smac_racing."):
            yield node.module.removeprefix("smac_racing.")


def test_imports_point_downward():
    rows = re.findall(r"^\| (`.*?) \|", section("Layers"), re.M)
    level = {name: at for at, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)}
    for file in (ROOT / "smac_racing").rglob("*.py"):
        own = file.relative_to(ROOT).parts[1].removesuffix(".py")
        if not own.startswith("__"):
            for module in imported(file):
                assert level[module.partition(".")[0]] >= level[own], f"{file} imports {module}"


@pytest.mark.parametrize("package", sorted((ROOT / "plugins").glob("*/__init__.py")))
def test_plugins_import_only_public_modules(package):
    public = set(re.findall(r"`([\w.]+)`", section("Public modules")))
    assert {name for file in package.parent.rglob("*.py") for name in imported(file)} <= public
