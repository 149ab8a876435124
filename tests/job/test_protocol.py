import math

import pytest
from toy import EASY, HARD, INTERMEDIATE, Toy, runtime, sized, space

from smac_racing import InputError, JobError, Outcome, Status, race, registry, tune

FLASHY = {"style": "flashy", "x": 0.3}
STEADY = {"style": "steady", "x": 0.3, "y": 5}
SLOW = {"style": "plain", "x": 1.0, "y": 1}


def job(target=None, **options):
    options = {
        "intermediate": INTERMEDIATE,
        "test": HARD,
        "cutoff": 2,
        "budget_runs": 40,
        "runs": 2,
        "configurator": "roar",
        "validation": "te-cri",
    } | options
    return tune(target or Toy(), space(), options.pop("instances", EASY), **options)


@pytest.fixture
def planted(monkeypatch):
    """Makes each configurator run, in turn, report the next of the given trajectories."""

    def plant(*trajectories):
        waiting = list(trajectories)

        def configurator(search):
            for config in [search.initial, *waiting.pop(0)]:
                search.report(config, search.evaluate(config, *next(search.pairs())).value)

        monkeypatch.setattr(registry, "configurator", lambda name: configurator)

    return plant


@pytest.mark.parametrize(
    ("validation", "winner"),
    [("te-se", FLASHY), *((name, STEADY) for name in ("te-pri", "te-fri", "te-si", "te-cri"))],
)
def test_only_selection_on_easy_instances_picks_what_scales_badly(planted, validation, winner):
    planted([FLASHY], [STEADY])
    result = job(validation=validation)
    assert result.candidates[result.winner] == winner
    assert result.recommended == ("default" if winner == FLASHY else result.winner)
    assert result.test.verdict == ("worse" if winner == FLASHY else "better")


def test_no_test_instance_is_run_before_the_winner_is_fixed():
    target = Toy()
    result = job(target, validation="te-pri")
    assert target.calls.pop() == target.calls[0]  # to see that the solver has not changed
    on_test = [instance in HARD for _, instance, _, _ in target.calls]
    assert on_test == sorted(on_test)
    tested = [config for config, instance, _, _ in target.calls if instance in HARD]
    assert len(tested) == 2 * len(HARD)
    assert all(config in (result.default, result.candidates[result.winner]) for config in tested)


def test_speedup_is_the_ratio_of_mean_par10_over_fresh_shared_seeds(planted):
    planted([STEADY], [STEADY])
    target = Toy()
    result = job(target, test_cutoff=1.95)
    runs = [call for call in target.calls if call[1] in HARD and call[3] == 1.95]
    costs = {True: [], False: []}
    for config, instance, seed, _ in runs:
        seconds = runtime(config, instance, seed)
        costs[config == STEADY].append(seconds if seconds < 1.95 else 19.5)
    assert 19.5 in costs[False]
    assert result.test.speedup == pytest.approx(sum(costs[False]) / sum(costs[True]))
    assert result.test.solved == {"default": 8 - costs[False].count(19.5), "winner": 8}
    assert len({call[1:3] for call in runs}) == len(HARD)


def test_ti_si_trains_on_intermediate_instances():
    target = Toy()
    result = job(target, validation="ti-si")
    assert {instance for config, instance, *_ in target.calls if config != result.default} <= {
        *INTERMEDIATE,
        *HARD,
    }


def test_equal_incumbents_merge_and_earlier_ones_fill_a_small_field(planted):
    planted([SLOW, STEADY], [FLASHY, STEADY])
    result = job()
    assert result.candidates == {"roar-1": STEADY, "roar-1.2": SLOW, "roar-2.2": FLASHY}
    assert [origin["run"] for origin in result.origins["roar-1"]] == ["roar-1", "roar-2"]


def test_the_default_wins_unopposed_if_nothing_else_is_found(planted):
    planted([], [])
    result = job()
    assert (result.winner, result.recommended, result.best) == (
        "default",
        "default",
        result.default,
    )
    assert result.test.verdict == "inconclusive"


def test_a_mix_of_configurators_shares_the_runs():
    result = job(configurator="roar,paramils", runs=4)
    found = {origin["run"] for origins in result.origins.values() for origin in origins}
    assert found == {"roar-1", "paramils-2", "roar-3", "paramils-4"}


def test_a_budget_is_charged_the_solvers_time():
    result = job(budget_runs=math.inf, budget_seconds=10, runs=3)
    assert 30 <= result.cpu_seconds["configure"] <= 3 * (10 + 2)


@pytest.mark.parametrize("interleave", [False, True])
def test_a_total_budget_covers_all_but_the_test(interleave):
    result = job(budget_runs=math.inf, runs=None, total_budget=400, interleave=interleave)
    assert 300 < sum(result.cpu_seconds.values()) - result.cpu_seconds["test"] <= 400 + 2 * 2


def test_the_search_starts_at_the_initial_incumbent_and_the_verdict_shows_it():
    target = Toy()
    result = job(target, initial=SLOW)
    first_searched = next(config for config, *_ in target.calls if config != result.default)
    assert first_searched == SLOW
    assert result.test.initial > result.test.default


def test_a_quality_objective_with_negative_costs():
    def function(config, instance):
        return (config["x"] - 0.3) ** 2 - 100 - instance

    options = {"objective": "quality", "budget_runs": 200, "configurator": "roar"}
    result = tune(function, space(), range(30), deterministic=True, **options)
    assert result.best["x"] == pytest.approx(0.3, abs=0.15)
    assert (result.test.verdict, result.test.speedup) == ("better", None)


def test_without_a_test_list_the_hardest_are_held_out_by_a_third_configuration():
    target = Toy()
    result = job(target, instances=sized(range(5, 55)), intermediate=(), test=())
    del target.calls[-1]  # the control run
    tested = {call[1] for call in target.calls[-2 * result.test.runs :]}
    before = target.calls[: -2 * result.test.runs]
    assert len(tested) == 10
    assert min(int(name.partition("-")[2]) for name in tested) > 35
    (probe,) = {str(call[0]) for call in before[3:] if call[1] in tested}
    assert probe not in map(str, [result.default, *result.candidates.values()])
    calibration_seeds = {call[1:3] for call in before}
    assert calibration_seeds.isdisjoint(call[1:3] for call in target.calls[len(before) :])


def test_a_set_of_thirty_repeats_seeds():
    result = job(instances=sized(range(5, 35)), intermediate=(), test=(), validation="te-si")
    assert len(result.stages) >= 20
    assert len({stage["instance"] for stage in result.stages}) < 20
    assert len({(stage["instance"], stage["seed"]) for stage in result.stages}) == len(
        result.stages
    )


def test_calibration_of_thousands_is_bounded():
    names = [f"toy/{copy}-{size}" for size in range(5, 55) for copy in range(100)]
    result = job(instances=names, intermediate=(), budget_runs=math.inf, budget_seconds=100)
    assert result.cpu_seconds["calibrate"] < 100 / 2 + 20 * 2
    assert any("of the 5000 training" in note for note in result.notes)


def test_it_says_when_the_test_instances_are_no_harder():
    assert any("no harder" in note for note in job(test=sized(range(17, 25))).notes)
    assert not any("no harder" in note for note in job().notes)


def test_derived_cutoffs_are_never_below_the_training_cutoff():
    for cutoff, longer in ((0.5, True), (1000, False)):
        target = Toy()
        job(target, cutoff=cutoff, validation="te-si")
        caps = {cap for _, instance, _, cap in target.calls if instance not in EASY}
        assert min(caps) > cutoff if longer else min(caps) == cutoff


def test_a_default_that_crashes_stops_the_job_early():
    class Broken(Toy):
        def run(self, *arguments):
            super().run(*arguments)
            return Outcome(Status.CRASHED, 0.0, output="no licence")

    target = Broken()
    with pytest.raises(JobError, match=r"(?s)default configuration failed.*no licence"):
        job(target)
    assert len(target.calls) == 4


@pytest.mark.parametrize(
    "options",
    [
        {"test": EASY[:1]},
        {"cutoff": 0},
        {"runs": 0},
        {"alpha": 2},
        {"validation": "te-prim"},
        {"configurator": "roar,paramils", "runs": 1},
        {"options": {"smack.x": 1}},
        {"objective": "speed"},
        {"instances": []},
    ],
)
def test_bad_arguments_are_refused_before_any_run(options):
    target = Toy()
    with pytest.raises(InputError):
        job(target, **options)
    assert target.calls == []


def test_race_gives_a_stage_to_each_instance_easiest_first_with_one_seed():
    target = Toy()
    difficulty = {name: runtime(SLOW, name, 0) for name in reversed(INTERMEDIATE)}
    result = race({"a": SLOW, "b": STEADY}, difficulty, target, cutoff=300, validation="te-pri")
    assert (result.winner, result.eliminated, result.stopped) == ("b", {"a": 4}, "one survivor")
    assert [call[1] for call in target.calls[::2]] == sorted(difficulty, key=difficulty.get)[:4]
    assert [call[1:] for call in target.calls[::2]] == [call[1:] for call in target.calls[1::2]]


def test_a_small_total_budget_is_not_eaten_by_calibration():
    result = job(budget_runs=math.inf, runs=None, total_budget=25)
    assert result.cpu_seconds["calibrate"] < 8
    assert sum(result.cpu_seconds.values()) - result.cpu_seconds["test"] <= 25 + 2 * 2
