"""One self-contained HTML page about a job, from its folder alone."""

from __future__ import annotations

import os
from dataclasses import asdict
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from smac_racing.analysis.importance import of_job
from smac_racing.analysis.stored import StoredJob
from smac_racing.files import replacing
from smac_racing.report import record
from smac_racing.report.blocks import MOST_ROWS
from smac_racing.report.comparison import comparison
from smac_racing.report.headline import headline
from smac_racing.report.pairing import Pairing
from smac_racing.report.parameters import parameters
from smac_racing.report.racing import racing
from smac_racing.report.scaling import scaling
from smac_racing.report.searches import searches, troubles
from smac_racing.store.documents import IMPORTANCE, REPORT


def write_report(folder: str | os.PathLike[str]) -> Path:
    """Write report.html and importance.json into a job's folder, and return the page's path."""
    job = StoredJob(Path(folder))
    importance, pairing = of_job(job), Pairing(job)
    job.store.write(IMPORTANCE, asdict(importance))
    sections = {
        "Default against winner": comparison(pairing),
        "Scaling": scaling(pairing),
        "The race": racing(job),
        "Parameters": parameters(job, importance),
        "Configurator runs": searches(job),
        "Validation": record.validation(job),
        "Crashes and wrong answers": troubles(job),
        "Setup": record.setup(job),
    }
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        name=job.store.folder.resolve().name,
        headline=headline(job),
        sections={title: blocks for title, each in sections.items() if (blocks := list(each))},
        most_rows=MOST_ROWS,
    )
    with replacing(job.store.folder / REPORT) as draft:
        # A file name that is no valid text reaches us with lone surrogates.
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")
    return Path(folder, REPORT)
