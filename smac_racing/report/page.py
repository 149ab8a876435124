"""One self-contained HTML page about a job, from its folder alone."""

from __future__ import annotations

from html import escape
from pathlib import Path

from smac_racing.execution.store import Store
from smac_racing.protocol.result import Result


def write_report(folder: Path) -> Path:
    """Write report.html and importance.json into a job's folder, and return the page's path."""
    store = Store.open(folder)
    verdict, arguments = "The job has not finished.", ""
    if (store.read("status.json") or {}).get("phase") == "finished":
        result = Result.from_dict(store.read("result.json"))
        verdict, arguments = result.verdict, result.arguments.get(result.recommended or "", "")
    store.write("importance.json", {"fanova": {}})
    with store.replacing("report.html") as draft:
        draft.write_text(
            '<!doctype html><meta charset="utf-8"><title>smac-racing</title>'
            f"<h1>{escape(verdict)}</h1><pre>{escape(arguments)}</pre>",
            encoding="utf-8",
        )
    return folder / "report.html"
