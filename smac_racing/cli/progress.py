"""Messages and a progress display on standard error."""

from __future__ import annotations

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from smac_racing.errors import InputError

if TYPE_CHECKING:
    from smac_racing.job.progress import Snapshot

OUR_PACKAGES = "smac_racing", "smac_racing_smac3", "smac_racing_paramils"
LINE_SECONDS = 15.0, 600.0  # the first and the longest wait between lines in a log file

log = logging.getLogger(__name__)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        with suppress(OSError):  # a job outlives its terminal
            tqdm.write(prefix + record.getMessage(), file=sys.stderr)


@contextmanager
def messages_on_stderr() -> Iterator[None]:
    handler, loggers = _Messages(), [logging.getLogger(name) for name in OUR_PACKAGES]
    for logger in loggers:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
            logger.setLevel(logging.NOTSET)


def progress_line(state: Snapshot) -> str:
    from smac_racing.formatting import duration

    line = f"{state.phase}: {state.done:.0%}"
    if state.seconds_left is not None and state.done < 1:
        bound = "at most about" if state.phase == "select" else "about"
        line += f", {bound} {duration(max(1, round(state.seconds_left)))} left"
    return line


@contextmanager
def showing_progress(folder: Path) -> Iterator[None]:
    """A bar on a terminal, and else a line now and then. It reads what `status` reads."""
    over = threading.Event()
    thread = threading.Thread(target=_follow, args=(folder, over), daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _follow(folder: Path, over: threading.Event) -> None:
    from tqdm import tqdm

    from smac_racing.job.progress import snapshot
    from smac_racing.store.folder import Store

    began, terminal = time.time(), sys.stderr.isatty()
    bar = tqdm(total=1.0, bar_format="{bar:20} {desc}", leave=False, disable=not terminal, delay=1)
    pause = 1.0
    with bar:
        while not over.wait(pause if terminal else max(pause, _line_seconds(time.time() - began))):
            asked = time.monotonic()
            with suppress(InputError, OSError):  # the job itself reports these
                state = snapshot(Store(folder))
                if state is None or state.began < began or state.phase == "finished":
                    continue
                if terminal:
                    bar.desc = progress_line(state)
                    bar.update(state.done - bar.n)
                    bar.refresh()
                else:
                    log.info(progress_line(state))
            pause = max(1.0, 100 * (time.monotonic() - asked))  # hundreds of runs take a while


def _line_seconds(elapsed: float) -> float:
    return min(max(LINE_SECONDS[0], elapsed / 10), LINE_SECONDS[1])
