"""Long-lived helper programs, such as an external configurator, that must not outlive us."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from smac_racing.errors import JobError
from smac_racing.execution.supervision.supervisor import start_monitor


@contextmanager
def helper_process(words: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Run a program with no limits until the block ends, or until we die in any way.

    `options` are Popen's `cwd`, `env`, `stdin`, `stdout`, `stderr` and `pass_fds`. What is yielded
    is the program's guard: it has the program's streams and exit code (128 + n after signal n), and
    exits only when all the program's descendants have gone.
    """
    program = shutil.which(words[0])
    if program is None:
        raise JobError(f"cannot find the program {words[0]!r}")
    options.setdefault("stdin", subprocess.DEVNULL)
    link, process = start_monitor([str(Path(program).absolute()), *words[1:]], **options)
    with process:
        try:
            yield process
        finally:
            link.close()
