"""Tune a solver on easy instances so that it is fast on hard ones."""

from smac_racing.errors import InputError, JobError
from smac_racing.runs import Config, Outcome, Status, Target

__all__ = ["Config", "InputError", "JobError", "Outcome", "Status", "Target"]
