import json
import math
import random
from dataclasses import asdict

import pytest
from report_pages import Page, toy_job
from toy import calls, write_scenario

from smac_racing import Objective, Outcome, Status
from smac_racing.aclib.pcs import parse_pcs
from smac_racing.analysis.ablation import Ablation, Route
from smac_racing.analysis.measured_ablation import Ablator
from smac_racing.cli.main import main
from smac_racing.evaluation.evaluator import Evaluator
from smac_racing.execution.workers.pool import InlinePool, RunContext
from smac_racing.race.protocols import TE_SI
from smac_racing.space import Parameter, Space
from smac_racing.space.expression import Relation

SWITCHES = parse_pcs("\n".join(f"p{n} {{off, on}} [off]" for n in range(20)), "switches.pcs")
FACTORS = {"p7": 0.3, "p2": 0.5, "p11": 0.7}


class Planted:
    """Three of twenty switches help, and every run has 20% of noise."""

    def __init__(self, liar=None):
        self.seconds, self.liar = 0.0, liar

    def run(self, config, instance, seed, cutoff):
        noise = random.Random(f"{sorted(config.items())} {instance}").gauss(0, 0.2)
        seconds = math.prod(factor for name, factor in FACTORS.items() if config[name] == "on")
        seconds *= math.exp(int(instance) / 30 + noise)
        self.seconds += min(seconds, cutoff)
        if seconds >= cutoff:
            return Outcome(Status.TIMEOUT, cutoff)
        lies = self.liar and config[self.liar] == "on" and config["p0"] == "off"
        return Outcome(Status.WRONG if lies else Status.SOLVED, seconds)


def ablate(target, **options):
    route = Route(SWITCHES, SWITCHES.default, dict.fromkeys(SWITCHES.names, "on"))
    pairs = [(str(number), 1) for number in range(60)]
    with Evaluator(
        InlinePool(RunContext(target)), "ablate", objective=Objective(), cutoff=100
    ) as evaluator:
        return Ablator(evaluator=evaluator, route=route, pairs=pairs, **options).ablate()


def test_racing_finds_what_exhaustion_finds_for_a_third_of_the_cpu():
    racing, exhaustive = Planted(), Planted()
    raced, full = ablate(racing), ablate(exhaustive, validation=TE_SI)
    assert list(raced.essential) == list(full.essential) == list(FACTORS)
    assert [step.cost for step in raced.steps] == [step.cost for step in full.steps]
    assert racing.seconds <= exhaustive.seconds / 3


def test_a_change_that_helps_only_on_hard_instances_is_found():
    class Late(Planted):
        def run(self, config, instance, seed, cutoff):
            hard = int(instance) >= 50
            seconds = (
                (1 if config["p3"] == "on" else 30) if hard else 0.1 - (config["p9"] == "on") / 20
            )
            return Outcome(Status.SOLVED, seconds)

    assert ablate(Late()).essential == {"p3": "on"}


def test_a_change_that_answers_wrongly_is_not_taken():
    steps = [name for step in ablate(Planted(liar="p7")).steps for name in step.changes]
    assert steps[0] == "p2" and steps.index("p0") < steps.index("p7")


def test_a_spent_budget_ends_the_path():
    found = ablate(Planted(), budget_seconds=5)
    assert found.steps == [] and "cut short" in found.conclusion


def test_the_path_respects_conditions_and_forbidden_clauses():
    space = parse_pcs(
        "a {0, 1} [0]\nb {0, 1} [0]\nmode {x, y} [x]\nold [0, 9] [1]i\nnew [0, 9] [1]i\n"
        "old | mode in {x}\nnew | mode in {y}\n{a=1, b=0}\n{a=0, b=1}",
        "tied.pcs",
    )
    target = space.configuration({"a": "1", "b": "1", "mode": "y", "new": 7})
    route, seen = Route(space, space.default, target), []

    def first(moves):
        seen.extend(route.config(move) for move in moves)
        return moves[0], 1.0

    steps = route.ablate(first, 2.0, 1.0, log=False).steps
    assert [step.changes for step in steps] == [
        {"a": ("0", "1"), "b": ("0", "1")},
        {"mode": ("x", "y"), "new": (None, 7)},
    ]
    assert seen[-1] == target and all(space.configuration(each) == each for each in seen)


def test_the_command_states_its_cost_reuses_runs_and_feeds_the_report(tmp_path, capsys):
    lists = {"": ["i-30", "i-31"], "intermediate_": ["i-50", "i-51", "i-52"], "test_": ["i-90"]}
    scenario, out = write_scenario(tmp_path / "toy", lists=lists), tmp_path / "out"
    (tmp_path / "best.txt").write_text("-style steady -x 0.3 -y 2")
    words = "--scenario-file", scenario, "--candidates", tmp_path / "best.txt", "--output-dir", out
    assert main(["race", *map(str, words), "--workers=1"]) == 0
    before, _ = len(calls(scenario)), capsys.readouterr()

    assert main(["ablate", str(out), "--workers=1", "--dry-run"]) == 0
    assert "3 parameter(s) differ" in capsys.readouterr().out and len(calls(scenario)) == before

    assert main(["ablate", str(out), "--workers=1", "--json"]) == 0
    printed, told = capsys.readouterr()
    assert told.index("Estimated from stored runs") < told.index("The mean cost is")
    assert json.loads(printed)["ablation"]["essential"] == {"style": "steady", "x": 0.3}
    assert json.loads(printed)["arguments"] == "-style steady -x 0.3 -y 1"
    assert not any(call.startswith("i-90") for call in calls(scenario)[before:])
    assert "Ablation, measured" in (out / "report.html").read_text()
    assert "2 changes keep" in Page(out).text.partition("by real runs")[2]

    after = len(calls(scenario))
    assert main(["ablate", str(out), "--workers=1"]) == 0
    assert "style: plain to steady" in capsys.readouterr().out and len(calls(scenario)) == after


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "no winner here"),
        (["--to", "default"], "default is default"),
        (["--to=z"], "named 'z'"),
    ],
)
def test_a_path_needs_two_ends(tmp_path, capsys, flags, cause):
    scenario = write_scenario(tmp_path, output_dir="out")
    assert main(["ablate", "--scenario-file", str(scenario), "--workers=1", *flags]) == 2
    assert cause in capsys.readouterr().err and calls(scenario) == []


def test_a_python_job_cannot_be_ablated_by_a_command(tmp_path, capsys):
    toy_job(tmp_path, budget_runs=5)
    assert main(["ablate", str(tmp_path)]) == 2
    assert "started from Python" in capsys.readouterr().err


def test_the_choice_none_is_not_called_inactive():
    mode = Parameter("mode", "categorical", (None, "deep"), default=None)
    depth = Parameter("depth", "categorical", (1, 2), default=1)
    space = Space([mode, depth], {"depth": Relation("mode", "in", ("deep",))})
    route = Route(space, space.default, {"mode": "deep", "depth": 2})
    ablation = route.ablate(lambda moves: (moves[0], 1.0), 2.0, 1.0, log=True)
    stored = Ablation.from_dict(json.loads(json.dumps(asdict(ablation))))
    assert stored.steps[0].describe() == "mode: None to deep, depth: inactive to 2"
