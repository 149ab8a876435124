"""What becomes of the settings of SMAC2, SMAC3 1.x and ParamILS that are no keys of ours."""

from __future__ import annotations

from contextlib import suppress

from smac_racing.aclib.keys import SPELLINGS, folded
from smac_racing.errors import InputError
from smac_racing.values import truth

# Logging, state files and the old tools' own machinery, or things that we always do.
_INERT = """
    verbose verbose-level console-log-level log-level output_level userunlog show-hidden
    cli-log-all-call-strings log-all-call-strings cli-log-all-results cli-log-all-call-results
    log-all-call-results log-all-results cli-log-all-calls cli-log-all-call-strings-and-results
    log-all-calls log-all-call-strings-and-results cli-log-all-process-output
    log-all-process-output log-requests-responses cli-observer-frequency cli-concurrent-execution
    cli-listen-for-updates save-instantly save-results-instantly save-runs-every-iteration
    quick-saves intermediary-saves save-context saveContextWithState clean-old-state-on-success
    state-serializer state-deserializer save-state-file validation-headers validation-cores
    output-file-suffix temporary_output_dir feature_names cache-runs track-scheduled-runs
    check-for-unclean-shutdown check-for-unique-runconfigs kill-run-exceeding-captime
    kill-run-exceeding-captime-factor limit-resources abort-on-first-run-crash verify-sat
    check-sat-consistency check-sat-consistency-exception always-race-default
    shared-model-mode-write-data write-json-data shared-model-mode-frequency input-psmac-dirs
    validate-by-wallclock-time validation-rounding-mode validN min-timestamp max-timestamp
    mult-factor use-ta-time use-cpu-time-in-tunertime countSMACTimeAsTunerTime
    hydra-iterations hydra-validation incumbents-per-round
"""

# Spellings, the values that ask for what we do anyway, and what to use for any other value.
_TUNED_INSIDE = "Remove it, or see --option"
_RESUME = "To resume a job, repeat its command with the same --output-dir"
_TEST_ALL = "The winner is tested on the whole test list; see also `smac-racing validate`"
_FIXED = (
    ("inter-obj inter-instance-obj", "mean", "Instances are always averaged"),
    ("multi-objectives", "cost ['cost']", "There is one objective"),
    ("tae targetAlgorithmEvaluator", "cli old", "Give a wrapper, or a Python target"),
    ("cli-call-params-with-quotes", "false", "Values reach the wrapper without quotes"),
    ("abort-on-crash", "false", "A wrapper stops the job by reporting ABORT"),
    ("transform-crashed-quality", "true", "A crash costs cost_for_crash"),
    (
        "retry-crashed-count retryCrashedRunCount retryTargetAlgorithmRunCount",
        "0",
        "Use retry_exit_codes or retry_pattern",
    ),
    (
        "shared-model shared-model-mode share-model-mode shared-run-data share-run-data",
        "false",
        "Configurator runs are independent; set their number with --runs",
    ),
    ("n-optimizers", "1", "Use --runs"),
    ("psmac-validate validate-all", "false", _TEST_ALL),
    ("validate-only-last-incumbent validate-test-instances", "true", _TEST_ALL),
    ("num-validation-runs numberOfValidationRuns", "1", _TEST_ALL),
    ("num-seeds-per-test-instance numberOfSeedsPerTestInstance validation-seed", "", _TEST_ALL),
    ("num-test-instances numberOfTestInstances", "2147483647", _TEST_ALL),
    (
        "iteration-limit numIterations numberOfIterations maxIts",
        "max 2147483647",
        "Use cputime_limit, wallclock_limit or runcount_limit",
    ),
    (
        "restore-state restore-state-from restore-scenario restore-iteration restoreStateIteration",
        "",
        _RESUME,
    ),
    (
        "warmstart warmstart-from warmstart-iteration warmstart-runhistory warmstart-scenario",
        "",
        "Start from a known configuration with initial_incumbent",
    ),
    ("initial-challengers", "", "Race known configurations with `smac-racing race`"),
    ("option-file option-file2 secondaryOptionsFile", "", "Move its lines into the scenario"),
    ("search-subspace search-subspace-file fix", "", "Narrow the PCS file"),
    ("seed-offset", "0", "Add it to --seed"),
    ("terminate-on-delete kill-runs-on-file-delete", "", "Interrupt the job; it can be resumed"),
    ("train-insts test-insts features feature-dict cs", "", "Put this in a file of its own"),
    ("algo-type", "command_line", "Give a wrapper, or a Python target"),
    ("minR initial-challenger-runs initialN initialChallenge", "1", _TUNED_INSIDE),
    ("maxR max-incumbent-runs maxRunsForIncumbent", "2000", _TUNED_INSIDE),
    ("intensification-percentage frac_rawruntime", "0.5", _TUNED_INSIDE),
    ("deterministic-instance-ordering", "false", _TUNED_INSIDE),
    ("init-mode initialization-mode", "classic", _TUNED_INSIDE),
    ("rf-num-trees num-trees nTrees numberOfTrees", "10", _TUNED_INSIDE),
    ("transform-y", "none", _TUNED_INSIDE),
    (
        """
        ac-add-slack capAddSlack acq-func acquisition-function ei-func
        expected-improvement-function num-challengers numberOfChallengers num-ei-random
        numEIRandomConfigs num-ls-random num-pca continuous-neighbors continuousNeighbours
        rf-log-model log-model rf-min-variance minVariance rf-ratio-features ratioFeatures
        rf-split-min split-min rf-full-tree-bootstrap fullTreeBootstrap rf-ignore-conditionality
        rf-do-bootstrapping rf-min-samples-split rf-min-samples-leaf rf-max-depth
        rf-subsample-percentage imputation-iterations treat-censored-data-as-uncensored
        mask-censored-data-as-kappa-max mask-inactive-conditional-parameters-as-default-value
        always-run-initial-config max-norun-challenge-limit sls-n-steps-plateau-walk sls-max-steps
        acq-opt-challengers intens-min-chall
        random-configuration-chooser mintime
        """,
        "",
        _TUNED_INSIDE,
    ),
)

_OPTIONS = {
    "randprob": "smac.random_share",
    "acmultslack": "smac.slack",
    "capslack": "smac.slack",
    "intensadaptivecappingslackfactor": "smac.slack",
    "approach": "paramils.approach",
    "n": "paramils.max_runs",
    "bm": "paramils.bound_multiplier",
    "r": "paramils.random_starts",
    "ps": "paramils.perturbation",
    "prand": "paramils.restart_probability",
}
# Switches that are on by default, and what turning them off comes to.
_SWITCHES = {
    "adaptivecapping": ("option", "smac.slack=inf"),
    "ac": ("option", "smac.slack=inf"),
    "pruning": ("option", "paramils.capping=none"),
    "init": ("initial_incumbent", "RANDOM"),
}
_MODES = {"smac": "smac", "smac4ac": "smac", "roar": "roar", "ils": "paramils"}

INERT = frozenset(map(folded, _INERT.split()))
FIXED = {
    folded(spelling): (accepted.split(), remedy)
    for spellings, accepted, remedy in _FIXED
    for spelling in spellings.split()
}
_MODE_KEYS = ("mode", "execmode", "executionmode")
KNOWN = frozenset({*SPELLINGS, *INERT, *FIXED, *_OPTIONS, *_SWITCHES, *_MODE_KEYS})


def translate(spelling: str, value: str) -> list[tuple[str, str]]:
    """Our keys and values for a setting in `KNOWN`. One that we cannot honour is an InputError."""
    key = folded(spelling)
    if key in SPELLINGS:
        return [(SPELLINGS[key], value)]
    if key in INERT or value in ("", "None"):
        return []
    if key in _OPTIONS:
        return [("option", f"{_OPTIONS[key]}={value}")]
    if key in _SWITCHES:
        if truth(value) is None:
            raise InputError(f"{spelling} must be true or false")
        return [] if truth(value) else [_SWITCHES[key]]
    if key == "tae" and value.lower() == "aclib":
        return [("call_form", "aclib2")]
    if key in _MODE_KEYS and value.lower() in _MODES:
        return [("configurator", _MODES[value.lower()])]
    accepted, remedy = FIXED.get(key, ([], "See `smac-racing list` for the configurators"))
    if any(_same(value, other) for other in accepted):
        return []
    only = f" (only {accepted[0]} can)" if accepted else ""
    raise InputError(f"{spelling} {value[:60]} cannot be honoured{only}", remedy=remedy)


def _same(value: str, accepted: str) -> bool:
    with suppress(ValueError):
        return float(value) == float(accepted)
    return value.lower() == accepted or truth(value) is truth(accepted) is not None
