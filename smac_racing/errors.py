"""Our errors. A solver crash is a result, and a bug of ours is a traceback: neither is here."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike


class InputError(ValueError):
    """Bad input, found before it costs CPU. The command exits with 2."""

    def __init__(
        self,
        cause: str,
        file: str | PathLike[str] | None = None,
        line: int | None = None,
        *,
        remedy: str | None = None,
    ) -> None:
        place = "" if file is None else f"{file}: " if line is None else f"{file}:{line}: "
        super().__init__(place + cause + (f". {remedy}" if remedy else ""))
        self.cause, self.file, self.line, self.remedy = cause, file, line, remedy
        self.problems = [str(self)]

    @classmethod
    def joining(cls, errors: Sequence[InputError]) -> InputError:
        """One error that reports several, so that the user can mend them in one go."""
        problems = [problem for error in errors for problem in error.problems]
        joined = cls("\n".join(problems))
        joined.problems = problems
        return joined


class JobError(RuntimeError):
    """The job cannot go on, and what it has stored can be resumed. The command exits with 1."""
