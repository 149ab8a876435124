"""The name and the shape of each file in a job's folder. docs/dev/store-format.md explains them.

Null stands for a number without a limit, since JSON has no infinity.
"""

from __future__ import annotations

import math
from typing import Any, Generic, NotRequired, TypedDict, TypeVar, get_args

from smac_racing.runs import Config, Pair

FORMAT = 1
T = TypeVar("T")


class Document(str, Generic[T]):
    """The path of a JSON file that holds a T."""

    @property
    def shape(self) -> Any:
        return get_args(vars(self)["__orig_class__"])[0]


class JobFile(TypedDict):
    format: int
    started: float
    kind: str | None
    seed: int
    runs: int | None
    measured_startup_seconds: NotRequired[float]
    may_refine: NotRequired[bool]  # version 0.2 began it
    may_climb: NotRequired[bool]  # a later one did
    inputs: dict[str, Any]
    outputs: list[str] | None
    origin: dict[str, Any]
    objective: dict[str, Any]
    cutoff: float | None
    deterministic: bool
    space: dict[str, Any]
    default: Config
    initial: Config | None
    versions: dict[str, str]
    machine: dict[str, str]


class SplitFile(TypedDict):
    sample: list[str]
    cutoff: str
    sets: dict[str, list[str]]
    easy_sample: NotRequired[list[str]]
    easy_cutoff: NotRequired[str]
    slowest_held_out: NotRequired[float | None]
    allowed: NotRequired[tuple[int, float | None]]  # instances and seconds
    cpu_seconds: NotRequired[float]


class SolverFile(TypedDict):
    instance: str  # of the control run, which is the default's
    seed: int
    cap: float | None
    runtime: float
    solved: bool
    real_clock: bool
    repeatable_cost: float | None
    shared_files: list[str]  # patterns of those that each run writes and reads back
    private_folders: bool  # whether those help
    contents: dict[str, str]  # a digest of each program, function and instance file


class PlanFile(TypedDict):
    easy: list[str]
    intermediate: list[str]
    test: list[str]
    test_source: str
    runtimes: dict[str, float | None]
    cutoff: float | None
    validation_cutoff: float | None
    test_cutoff: float | None
    test_pairs: list[Pair]


class StageEntry(TypedDict):
    stage: int
    instance: str
    seed: int
    leader: str
    survivors: int
    dropped: dict[str, str]


class PhaseFacts(TypedDict, total=False):
    searches: list[str]
    validation: str
    candidates: dict[str, Config]
    pairs: list[Pair]
    stages: list[StageEntry]


class StatusFile(PhaseFacts):
    phase: str
    began: float
    updated: float
    done: float


class CheckedAnswers(TypedDict, total=False):
    claims: list[Any]  # the reported answers
    offences: dict[str, dict[str, Any]]  # the wrong ones
    unsettled: list[str]


class _Spending(CheckedAnswers):
    runs: int
    cpu_seconds: float
    own_cpu_seconds: float


class SearchFile(_Spending):
    name: str
    configurator: str
    scope: str
    seed: int
    host: str
    finished: bool
    done: float
    updated: float
    trajectory: list[dict[str, Any]]
    exhausted: NotRequired[bool]
    cut_seconds: NotRequired[float]


class ClimbFile(SearchFile):
    wall_seconds: float
    finalists: NotRequired[dict[str, Config]]  # these are added when it has finished
    seconds: NotRequired[dict[str, list[float]]]  # by instance: the incumbent's and the default's
    quick_answers: NotRequired[list[Pair]]


class LegEntry(TypedDict):
    terms: str  # a digest of its settings
    parallel_runs: int
    earlier_runs: int
    earlier_wall_seconds: float
    earlier_seconds: dict[str, float]  # by phase
    earlier_winner: Config | None


JOB = Document[JobFile]("job.json")
SPLIT = Document[SplitFile]("split.json")
SOLVER = Document[SolverFile]("solver.json")
STARTS = Document[list[float]]("starts.json")
PLAN = Document[PlanFile]("plan.json")
LEGS = Document[list[LegEntry]]("legs.json")
STATUS = Document[StatusFile]("status.json")
# These hold the fields of the class or the command that they are named after.
RESULT = Document[dict[str, Any]]("result.json")
IMPORTANCE = Document[dict[str, Any]]("importance.json")
ABLATION = Document[dict[str, Any]]("ablation.json")
VALIDATION = Document[dict[str, Any]]("validation.json")
HOSTS = Document[dict[str, dict[str, Any]]]("hosts.json")
UNDER_WAY = "under-way"  # the part of a folder that lasts only while workers do
WORKERS = Document[dict[str, Any]](f"{UNDER_WAY}/workers.json")

JOURNALS, TRAJECTORIES, REFINEMENTS, RESULTS = "journals", "trajectories", "refinements", "results"
FEATURES, REPORT = "features.npz", "report.html"
RUN_TABLE, CONFIGURATION_TABLE = "runs.csv", "configurations.csv"

WRITTEN_BY_A_JOB = (
    *(RESULT, RUN_TABLE, CONFIGURATION_TABLE, REPORT, IMPORTANCE, SPLIT, PLAN, STATUS, FEATURES),
    *(SOLVER, STARTS, LEGS, JOURNALS, TRAJECTORIES, REFINEMENTS),
)


def finite_or_none(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def or_infinite(value: Any) -> Any:
    return math.inf if value is None else value
