"""Every scenario key, which is also a flag. This module imports nothing heavy."""

from __future__ import annotations

from smac_racing import values as v
from smac_racing.objective import OBJECTIVES
from smac_racing.settings import SETTING_KEYS
from smac_racing.values import Key


def folded(spelling: str) -> str:
    """What all spellings of one key have in common."""
    return spelling.lower().replace("-", "").replace("_", "")


_OBJECTIVES = dict.fromkeys(["runtime", "walltime", *OBJECTIVES])
_COUNT = v.whole(1, 1_000_000)

# fmt: off
GROUPS: dict[str, tuple[Key, ...]] = {
    "solver": (
        Key("solver", v.plain, "NAME", "a named solver, which supplies algo and paramfile"),
        Key("algo", v.words, "COMMAND", "the wrapper's command, or a template", "algo-exec ta"),
        Key("execdir", v.plain, "DIR", "where the solver is started", "algo-exec-dir"),
        Key("paramfile", v.plain, "FILE", "the PCS file", "pcs-file pcs_fn"),
        Key("call_form", v.one_of("classic", "aclib2", "template", aclib="aclib2", old="classic"),
            "FORM", "classic (default), aclib2 or template"),
        Key("deterministic", v.boolean, "BOOL", "whether the seed changes nothing (default: false)",
            "algo-deterministic"),
        Key("initial_incumbent", v.plain, "VALUES",
            "where searches start: DEFAULT, RANDOM, '-name value ...' or a file",
            "warmstart-incumbent"),
    ),
    "instances": (
        Key("instance_file", v.plain, "PATH", "the training list, or a folder",
            "instances instance-dir train_inst_fn"),
        Key("intermediate_instance_file", v.plain, "PATH",
            "the instances to race on (default: split off from the training list)",
            "intermediate-instances intermediate-instance-dir"),
        Key("test_instance_file", v.plain, "PATH", "the test list (default: hold out the hardest)",
            "test-instances test-instance-dir test_inst_fn"),
        Key("instance_seed_file", v.plain, "FILE", "a training list whose rows start with seeds"),
        Key("test_instance_seed_file", v.plain, "FILE", "a test list whose rows start with seeds"),
        Key("instance_suffix", v.plain, "TEXT", "how instances in a folder end", "instance-regex"),
        Key("test_instance_suffix", v.plain, "TEXT", "the same for the test folder",
            "test-instance-regex"),
        Key("use_instances", v.boolean, "BOOL", "false if the solver takes no instance"),
        Key("check_instances_exist", v.boolean, "BOOL", "true if every instance must be a file",
            "checkInstanceFilesExist"),
        Key("feature_file", v.plain, "FILE", "a CSV of instance features",
            "instanceFeatureFile feature_fn"),
        Key("skip_features", v.boolean, "BOOL", "ignore the feature file", "ignore-features"),
    ),
    "objective": (
        Key("run_obj", v.one_of(*_OBJECTIVES, qual="quality"), "NAME",
            f"one of {', '.join(_OBJECTIVES)} (default: runtime)", "run-objective"),
        Key("overall_obj", v.penalty, "NAME", "mean, meanK or parK (default: par10)",
            "intra-obj intra-instance-obj"),
        Key("par_factor", lambda text: v.penalty(f"par{text}"), "K",
            "the penalty, if overall_obj gives none"),
        Key("cost_for_crash", v.number, "COST", "the cost of a failure that no cutoff prices",
            "transform-crashed-quality-value"),
        Key("cutoff_time", v.seconds, "SECONDS", "the limit of one training run",
            "cutoff algo-cutoff-time target_run_cputime_limit"),
        Key("cutoff_length", v.limit, "STEPS", "the limit on run length", "algo-cutoff-length"),
        Key("answer_tolerance", v.at_least_zero, "SHARE",
            "how far two optima may differ, relatively (default: 1e-6)"),
    ),
    "budgets": (
        Key("cputime_limit", v.seconds, "SECONDS", "the solver's CPU time in one configurator run",
            "tunerTimeout tunertime-limit algo_runs_timelimit"),
        Key("wallclock_limit", v.seconds, "SECONDS", "the wall time of one configurator run",
            "runtime-limit maxWallTime"),
        Key("runcount_limit", v.limit, "N", "the solver runs in one configurator run",
            "numberOfRunsLimit numRunsLimit totalNumRunsLimit ta_run_limit"),
        Key("startup_time", v.seconds_or_zero, "SECONDS",
            "what budgets are charged for each run beside its runtime (default: measured)"),
    ),
    "method": (
        Key("cli_cores", _COUNT, "N", "workers, unless --workers is given",
            "cores numConcurrentAlgoExecs maxConcurrentAlgoExecs numberOfConcurrentAlgoExecs"),
    ),
    "folders": (
        Key("output_dir", v.plain, "DIR", "where the job is stored", "outdir outputDirectory"),
        Key("rungroup", v.folder_name, "NAME", "write SMAC2's trajectory files under this name",
            "rungroup-name"),
        Key("trajectory_dir", v.plain, "DIR", "where trajectory files for AClib go"),
        Key("experiment_dir", v.plain, "DIR", "stands in for the launch folder in paths"),
        Key("relative_to", v.one_of("launch", "scenario"), "BASE",
            "scenario: the file's paths start at its own folder (default: launch)"),
    ),
    "process control": (
        Key("memory_limit", v.limit, "MB", "of one run (default: a share of the machine's)"),
        Key("wrapper_grace", v.seconds_or_zero, "SECONDS", "a wrapper's time beyond the cutoff"),
        Key("solver_threads", _COUNT, "N", "the threads that one run uses (default: 1)"),
        Key("max_parallel_solvers", _COUNT, "N", "the most solvers at once, as for licences"),
        Key("retry_exit_codes", v.exit_codes, "CODES", "exit codes that mean: try again later"),
        Key("retry_pattern", v.plain, "REGEX", "output that means: try again later"),
        Key("checker", v.words, "COMMAND", "a template that verifies a solution"),
        Key("unpack_instances", v.boolean, "BOOL", "decompress instances for the solver"),
        Key("unpack_cache_size", v.at_least_zero, "MB", "the room for decompressed instances"),
        Key("install_hint", v.plain, "TEXT", "shown when the solver is missing"),
    ),
    "command templates": (
        Key("parameter_format", v.plain, "FORMAT", "of one parameter (default: -{name} {value})"),
        Key("solved_exit_codes", v.exit_codes, "CODES", "exit codes that mean solved"),
        Key("sat_exit_codes", v.exit_codes, "CODES", "exit codes that mean SAT"),
        Key("unsat_exit_codes", v.exit_codes, "CODES", "exit codes that mean UNSAT"),
        Key("solved_pattern", v.plain, "REGEX", "output that means solved"),
        Key("sat_pattern", v.plain, "REGEX", "output that means SAT"),
        Key("unsat_pattern", v.plain, "REGEX", "output that means UNSAT"),
        Key("quality_pattern", v.plain, "REGEX", "its first group is the quality"),
        Key("optimum_pattern", v.plain, "REGEX", "its first group is a proven optimum"),
    ),
}
# fmt: on
for _group, _key in SETTING_KEYS.values():
    GROUPS[_group] += (_key,)

KEYS = {key.name: key for group in GROUPS.values() for key in group}
SPELLINGS = {
    folded(spelling): key.name
    for key in KEYS.values()
    for spelling in (key.name, *key.aliases.split())
}
