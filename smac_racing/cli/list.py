"""Show the installed configurators, validation protocols, scenarios and solvers."""

from __future__ import annotations

import argparse
import inspect
import json

from smac_racing import registry
from smac_racing.errors import InputError


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="smac-racing list", description=__doc__)
    parser.add_argument("--json", action="store_true", help="print JSON")
    args = parser.parse_args(argv)
    plugins = {
        kind: {name: _describe(kind, name) for name in registry.installed(kind)}
        for kind in registry.KINDS
    }
    if args.json:
        print(json.dumps(plugins, indent=1))
        return 0
    for kind, descriptions in plugins.items():
        print(f"{kind}:")
        for name, description in descriptions.items():
            print(f"  {name:20} {description}".rstrip())
    return 0


def _describe(kind: registry.Kind, name: str) -> str:
    try:
        plugin = registry.load(kind, name)
    except InputError as error:
        return error.cause
    text = getattr(plugin, "summary", None)
    return str((inspect.getdoc(plugin) or "") if text is None else text).partition("\n")[0]
