import json
import math
import shutil

import pytest
from report_pages import Page, toy_job
from toy import EASY, HARD, INTERMEDIATE, Toy, runtime, sized, write_scenario

from smac_racing import JobError, Outcome, Status
from smac_racing.aclib.pcs import parse_pcs
from smac_racing.cli.main import main
from smac_racing.report.plot import CROSS, TRIANGLE

WITHOUT_FLASHY = parse_pcs("style {plain, steady} [plain]\nx [0, 1] [0.9]", "two.pcs")


def read(folder, name):
    def refuse(constant):
        raise AssertionError(f"{name} holds {constant}, which is no JSON")

    return json.loads((folder / name).read_text(), parse_constant=refuse)


def number(text):
    return float(text.replace(",", "").removesuffix("x"))


def race(tmp_path, candidates, *flags, **keys):
    (tmp_path / "list.json").write_text(json.dumps(candidates))
    scenario = write_scenario(tmp_path / "toy", **keys)
    words = "--scenario-file", scenario, "--candidates", tmp_path / "list.json", *flags
    assert main(["race", *map(str, words), f"--output-dir={tmp_path / 'out'}", "--workers=1"]) == 0
    return Page(tmp_path / "out")


def test_the_numbers_are_those_of_the_result(tmp_path):
    toy_job(tmp_path, space=WITHOUT_FLASHY, test_cutoff=1.9)
    result, page = read(tmp_path, "result.json"), Page(tmp_path)
    test = result["test"]
    assert 0 < test["solved"]["default"] < test["runs"]
    _, speedup, default, winner, *counts = page.row("test")
    assert number(speedup) == pytest.approx(test["speedup"], abs=0.005)
    assert number(default) == pytest.approx(test["default"], rel=5e-4)
    assert number(winner) == pytest.approx(test["winner"], rel=5e-4)
    solved = [test["solved"][role] for role in ("default", "winner")]
    assert counts[:2] == [f"{count} of {test['runs']}" for count in solved]
    assert counts[2:] == [str(test["runs"] - count) for count in solved]
    first_screen = page.text.partition("Default against winner")[0]
    assert f"{result['winner']} is faster than the default" in first_screen
    assert "95% interval {:.2f}x to {:.2f}x".format(*test["interval"]) in first_screen
    assert result["arguments"][result["winner"]] in first_screen
    assert result["eliminated"]
    for name, stage in result["eliminated"].items():
        reason = result["stages"][stage - 1]["dropped"][name]
        assert page.row(name)[0] == f"fell at stage {stage}: {reason}"
    crosses = [name for name, path in page.marks("Instance by instance").items() if CROSS in path]
    assert len(crosses) == test["runs"] - test["solved"]["default"]
    assert set(read(tmp_path, "importance.json")["fanova"]) == {"style", "x"}
    assert "Poor scaling" not in page.text


def test_a_moved_folder_gives_the_same_files(tmp_path):
    toy_job(tmp_path / "a" / "job")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert Page(tmp_path / "a" / "job").source == Page(tmp_path / "b" / "job").source
    assert len({path.read_text() for path in tmp_path.glob("*/job/importance.json")}) == 1


def test_a_winner_that_scales_badly_is_called_so(tmp_path):
    result = toy_job(tmp_path, validation="te-se", test_cutoff=50)
    page = Page(tmp_path)
    assert result.candidates[result.winner]["style"] == "flashy"
    assert "Poor scaling: the winner's gain turns into a loss" in page.text
    assert "Recommended: the default" in page.text


def test_over_tuned_candidates_are_named(tmp_path):
    result = toy_job(tmp_path, intermediate=sized(range(70, 90)), validation_cutoff=20)
    warning = Page(tmp_path).text.partition("Over-tuning: ")[2].partition(" beat the")[0]
    named = warning.partition(" and ")[0].split(", ")
    assert {result.candidates[name]["style"] for name in named} == {"flashy"}


def test_full_validation_is_exact_after_te_si_and_else_a_close_estimate(tmp_path):
    raced = toy_job(tmp_path, space=WITHOUT_FLASHY)
    estimate = Page(tmp_path).text.partition("would take an estimated ")[2].partition(" s ")[0]
    full = toy_job(tmp_path, validation="te-si", space=WITHOUT_FLASHY).cpu_seconds["select"]
    assert raced.cpu_seconds["select"] < 0.7 * full
    assert float(estimate) == pytest.approx(full, rel=0.1)
    assert f"takes {full:.3g} s, so the race cost 100% of that" in Page(tmp_path).text


def test_a_capped_run_is_shown_as_a_bound(tmp_path):
    toy_job(tmp_path, space=WITHOUT_FLASHY, validation="te-si", validation_cutoff=0.9)
    plan = read(tmp_path, "plan.json")
    stopped = [name for name in plan["intermediate"] if plan["runtimes"][name] >= 0.9]
    # Under a longer cutoff, those timeouts only bound the default's runtime.
    (tmp_path / "plan.json").write_text(json.dumps(plan | {"validation_cutoff": 50}))
    (tmp_path / "result.json").unlink()
    status = read(tmp_path, "status.json")
    (tmp_path / "status.json").write_text(json.dumps(status | {"phase": "select"}))
    page = Page(tmp_path)
    marks = page.marks("Instance by instance")
    bounds = [name.partition(":")[0] for name, path in marks.items() if TRIANGLE in path]
    assert bounds and set(bounds) == set(stopped)
    _, speedup, default, *_ = page.row("intermediate")
    assert speedup.startswith("≥") and default.startswith("≥")


def test_families_get_rows(tmp_path):
    toy_job(tmp_path, test=sized(range(100, 104), "left") + sized(range(200, 206), "right"))
    page = Page(tmp_path)
    assert (page.row("left")[0], page.row("right")[0]) == ("4", "6")


class Stopping(Toy):
    def __init__(self, instances=(), after=0):
        super().__init__()
        self.instances, self.left = instances, after

    def run(self, config, instance, seed, cutoff):
        self.left -= instance in self.instances
        if self.left < 0:
            return Outcome(Status.ABORT, 0.0)
        return super().run(config, instance, seed, cutoff)


@pytest.mark.parametrize(
    ("phase", "instances", "after"),
    [
        ("calibrate", EASY, 0),
        ("calibrate", EASY, 6),
        ("configure", EASY, 200),
        ("select", INTERMEDIATE, 40),
        ("test", HARD, 5),
    ],
)
def test_a_job_stopped_in_any_phase_has_a_report(tmp_path, phase, instances, after):
    with pytest.raises(JobError):
        toy_job(tmp_path, Stopping(instances, after))
    page = Page(tmp_path)
    assert "no verdict yet" in page.text and f"of the {phase} phase" in page.text
    assert bool(read(tmp_path, "importance.json")["fanova"]) == (phase != "calibrate")
    assert ("Instance by instance" in page.plots) == (phase == "test")


def test_an_earlier_result_is_not_passed_off_as_the_present_one(tmp_path):
    earlier = toy_job(tmp_path, Stopping())
    with pytest.raises(JobError):
        toy_job(tmp_path, Stopping(EASY, 20), budget_runs=400)
    page = Page(tmp_path)
    assert "no verdict yet" in page.text and "Recommended" not in page.text
    assert f"An earlier command here ended with: {earlier.verdict}" in page.text


def negative(config, instance):
    if config["x"] < 0.1:
        raise ValueError("too small")
    return runtime(config, instance, 0) - 100


@pytest.mark.parametrize(
    ("target", "options", "expected"),
    [
        (None, {"validation": "false"}, "was not tested against a default"),
        (None, {"validation": "true"}, "No candidates were raced: no race"),
        (None, {"validation": "te-cri"}, "te-cri raced"),
        (None, {"validation": "ti-si"}, "configurations on the intermediate instances"),
        (None, {"interleave": True, "runs": 4}, "roar-4"),
        (None, {"cutoff": math.inf}, "cutoff: no limit"),
        (None, {"budget_runs": 1}, "nothing was found to put against the default"),
        (None, {"initial": {"style": "steady"}}, "Initial: PAR10"),
        (None, {"instances": EASY[:1], "intermediate": (), "test": ()}, "Easy instances\n1;"),
        (None, {"test_cutoff": 0.001}, "0 of 8 runs solved"),
        (negative, {"objective": "quality", "cutoff": math.inf}, "Crashed or out of memory"),
        (
            lambda config, instance: 0.0,
            {"objective": "quality", "cutoff": math.inf},
            "Too little data",
        ),
    ],
)
def test_unusual_jobs(tmp_path, target, options, expected):
    toy_job(tmp_path, target, **options)
    assert expected in Page(tmp_path).text
    shares = read(tmp_path, "importance.json")["fanova"].values()
    assert min(shares, default=0) >= 0 and sum(shares) <= 1.02


def test_choices_of_any_type(tmp_path):
    from ConfigSpace import ConfigurationSpace

    def cost(config, instance):
        return 1 + (config["shape"] != (2, 1)) + config["on"] / 10

    choices = ConfigurationSpace({"shape": [(1, 2), (2, 1), None], "on": [True, False]})
    toy_job(tmp_path, cost, space=choices, objective="quality", cutoff=math.inf)
    assert "shape = [2, 1]" in Page(tmp_path).text


class Lying(Toy):
    def run(self, config, instance, seed, cutoff):
        if instance == HARD[2] and config["x"] != 0.9:
            return Outcome(Status.SOLVED, 0.01, answer="UNSAT")
        return super().run(config, instance, seed, cutoff)


def test_a_disqualified_winner_is_not_recommended(tmp_path):
    result = toy_job(tmp_path, Lying(), test_cutoff=10)
    page = Page(tmp_path)
    assert f"{result.winner} gave a wrong answer and is disqualified" in page.text
    assert "Recommended: the default" in page.text
    assert page.row(result.winner)[0].startswith(f"disqualified: on {HARD[2]} it answered UNSAT")
    assert number(page.row("test")[3]) == pytest.approx(result.test.winner, rel=5e-4)
    marks = page.marks("Instance by instance")
    assert [name.partition(":")[0] for name in marks if CROSS in marks[name]] == [HARD[2]]


def test_a_race_shows_its_crashes_and_keeps_names_as_text(tmp_path):
    name, instance = "<b>x</b>", "<i>&amp;</i>{{7*7}}-50"
    page = race(
        tmp_path,
        {name: {"style": "steady", "x": 0.3}, "=1+1": {"style": "flashy"}},
        lists={"": [instance, *INTERMEDIATE[:7]]},
        extra="if config['style'] == 'flashy': sys.exit('</pre><marquee>broken')",
    )
    assert page.tags.isdisjoint({"b", "i", "marquee"})
    assert f"{name} is faster" in page.text and "</pre><marquee>broken" in page.text
    assert any(mark.startswith(f"{instance}: ") for mark in page.marks("Instance by instance"))
    assert "wrapper.py" in page.text.partition("=1+1: crashed on")[2].partition("To repeat it")[2]
    assert "Too little data to trust the model: only 3 configurations" in page.text


def test_a_folder_without_a_job_is_bad_input(tmp_path, capsys):
    assert main(["report", str(tmp_path)]) == 2
    assert "no job is stored here" in capsys.readouterr().err
