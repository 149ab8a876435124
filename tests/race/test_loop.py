import math
import os
import subprocess
import sys

import numpy as np
import pytest
from race_tables import hundredths, raced

from smac_racing.errors import InputError
from smac_racing.objective import Objective
from smac_racing.race.loop import BUDGET, LAST_INSTANCE, ONE_SURVIVOR, Race
from smac_racing.race.protocols import TE_CRI, TE_FRI, TE_PRI, TE_SI, Validation
from smac_racing.race.staged import StagedRule

every_rule = pytest.mark.parametrize(
    "validation", [TE_SI, TE_FRI, TE_PRI, TE_CRI], ids=lambda validation: validation.name
)


def test_instances_come_easiest_first_and_ties_keep_their_order():
    race = raced(TE_SI, np.ones((2, 5)), [3, math.inf, 1, 3, 1])
    assert [stage.instance for stage in race.stages] == [2, 4, 0, 3, 1]
    assert [stage.number for stage in race.stages] == [1, 2, 3, 4, 5]
    assert (race.stopped, race.spent_seconds) == (LAST_INSTANCE, 10)


def test_the_first_listed_leads_on_a_tie_despite_rounding():
    assert raced(TE_SI, [[0.1, 0.2], [0.3, 0.0]]).winner == 0


@every_rule
def test_one_candidate_or_no_instance_needs_no_run(validation):
    alone, idle = Race(validation, 1, [1, 2], cutoff=5), Race(validation, 3, [], cutoff=5)
    assert (alone.ask(), alone.winner, alone.stopped) == (None, 0, ONE_SURVIVOR)
    assert (idle.ask(), idle.winner, idle.stopped) == (None, 0, LAST_INSTANCE)
    assert len(idle.upcoming(5)) == 0


@every_rule
@pytest.mark.parametrize("cutoff", [100, math.inf])
@pytest.mark.parametrize("difficulty", [[1], [0] * 30, [math.inf] * 30, range(30)])
def test_a_candidate_that_is_always_fastest_wins(validation, cutoff, difficulty):
    costs = np.random.default_rng(0).uniform(20, 30, (5, len(difficulty)))
    costs[3] /= 2
    assert raced(validation, costs, list(difficulty), cutoff).winner == 3


@every_rule
def test_negative_quality_costs_are_raced_without_caps(validation):
    costs = np.random.default_rng(1).normal([[-50], [-53], [-49]], 1, (3, 30))
    race = Race(validation, 3, range(30), cutoff=60, objective=Objective("quality"))
    while (batch := race.ask()) is not None:
        assert set(batch.caps) == set(race.upcoming(4).caps) | {60}
        race.tell(costs[batch.candidates, batch.instances], False, batch.caps)
    assert race.winner == 1


@every_rule
@pytest.mark.parametrize("cutoff", [100, math.inf])
def test_a_budget_is_never_exceeded_and_only_cuts_the_race_short(validation, cutoff):
    costs = hundredths(0, 8, 30, spread=0.1)
    whole = raced(validation, costs, costs[0], cutoff)
    for share in 0, 0.01, 0.3, 0.9:
        budget = share * whole.spent_seconds
        race = raced(validation, costs, costs[0], cutoff, budget_seconds=budget)
        assert (race.stopped, race.spent_seconds) == (BUDGET, pytest.approx(budget))
        assert race.stages == whole.stages[: len(race.stages)]
    ample = raced(validation, costs, costs[0], cutoff, budget_seconds=whole.spent_seconds + 1)
    assert (ample.stages, ample.stopped) == (whole.stages, whole.stopped)


def test_an_incomplete_stage_does_not_count():
    race = raced(TE_SI, [[2, 1], [1, 50]], budget_seconds=20)
    assert (race.winner, len(race.stages)) == (1, 1)


@every_rule
def test_looking_ahead_changes_nothing_and_foresees_most_runs(validation):
    costs = hundredths(2, 10, 40, spread=0.1).astype(float)
    race = Race(validation, 10, costs[0], cutoff=100)
    foreseen, surprises = {}, []
    while (batch := race.ask()) is not None:
        assert list(race.ask()) == list(batch)
        surprises += [foreseen.get((who, where), 0) < cap for who, where, cap in batch]
        ahead = race.upcoming(25)
        assert len(ahead) <= 25
        assert not set(ahead.instances) & set(batch.instances)
        foreseen |= {(who, where): cap for who, where, cap in ahead}
        true = costs[batch.candidates, batch.instances]
        capped = (true >= batch.caps) & (batch.caps < 100)
        race.tell(np.where(capped, batch.caps, true), capped, np.minimum(true, batch.caps))
    assert race.stages == raced(validation, costs, costs[0]).stages
    assert np.mean(surprises[10:]) < 0.3


def test_a_subclass_with_one_method_is_a_protocol():
    class DropLast(StagedRule):
        def judge(self, stage, leader):
            alive = self.board.alive
            return {int(alive[self.board.costs[alive, :stage].sum(axis=1).argmax()]): "last"}

    race = raced(Validation(name="drop-last", rule=DropLast), [[3] * 5, [1] * 5, [2] * 5])
    assert (race.winner, race.eliminated, race.stopped) == (1, {0: 1, 2: 2}, ONE_SURVIVOR)


@pytest.mark.parametrize(
    "options",
    [{"alpha": 0}, {"alpha": 1}, {"alpha": math.nan}, {"cutoff": 0}, {"budget_seconds": -1}],
)
def test_bad_settings_are_input_errors(options):
    with pytest.raises(InputError):
        Race(TE_PRI, 2, [1], **{"cutoff": 1, **options})


def test_costs_must_answer_the_pending_batch():
    race = Race(TE_SI, 2, [1], cutoff=1)
    with pytest.raises(RuntimeError, match="ask"):
        race.tell([1, 1], False, [1, 1])
    race.ask()
    for costs in [1], [1, math.nan]:
        with pytest.raises(ValueError, match="2 finite costs"):
            race.tell(costs, False, [1, 1])


@pytest.mark.parametrize("home_is_writable", [True, False])
def test_kernels_work_where_the_source_folder_is_not_writable(tmp_path, home_is_writable):
    (tmp_path / "doubling.py").write_text(
        "from smac_racing.kernels import kernel\n@kernel\ndef double(x):\n    return 2 * x\n"
    )
    # A file in the way stops even root, whom permissions would not.
    (tmp_path / "__pycache__").touch()
    home = tmp_path / ("home" if home_is_writable else "__pycache__")
    environment = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
    environment.pop("NUMBA_CACHE_DIR", None)
    script = "from doubling import double; print(double(4), len(double.stats.cache_hits))"
    outputs = [
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
        for _ in range(1 + home_is_writable)
    ]
    assert outputs[-1].split() == [b"8", b"1" if home_is_writable else b"0"]
