"""What a runner reports as run ahead in vain, and what its bookkeeping costs."""

from smac_racing import Objective, Outcome, Status
from smac_racing.execution.memo import Memo
from smac_racing.execution.pool import HOST, Ended, InlinePool, Slot, Station
from smac_racing.execution.runner import Runner
from smac_racing.execution.store import Store


class ThreeSeconds:
    def run(self, config, instance, seed, cutoff):
        return Outcome(Status.SOLVED, 3.0) if cutoff > 3 else Outcome(Status.TIMEOUT, cutoff)


class TwoSlots(InlinePool):
    """Both tasks end in the same wait."""

    def __init__(self, store=None):
        super().__init__(Station(ThreeSeconds(), store))
        self.ended = []

    def slots(self):
        return [Slot(HOST, HOST)] * 2

    def idle(self):
        return self.slots()[len(self.ended) :]

    def start(self, slot, function, *arguments):
        self.ended.append(Ended(len(self.ended), function(self._station, *arguments)))
        return self.ended[-1].task

    def wait(self):
        ended, self.ended = self.ended, []
        return ended


def run_ahead(store=None, scope="select"):
    runner = Runner(TwoSlots(store), scope, objective=Objective(), cutoff=10)
    runner.costs([runner.request({}, "now", 1)], lambda _: [runner.request({}, "later", 1)])
    return runner


def test_an_early_run_is_waste_as_far_as_nobody_asks_for_it():
    runner = run_ahead()
    assert runner.wasted_seconds == 3
    for cap, wasted in (1, 2), (10, 0), (1, 0):
        runner.costs([runner.request({}, "later", 1, cap)])
        assert runner.wasted_seconds == wasted


def test_the_waste_of_another_scope_is_not_counted_again(tmp_path):
    assert run_ahead(Store(tmp_path)).wasted_seconds == 3
    runner = Runner(TwoSlots(Store(tmp_path)), "ablate", objective=Objective(), cutoff=10)
    runner.reuse("")
    assert runner.wasted_seconds == 0


def test_a_finished_task_does_not_read_the_whole_memo(monkeypatch):
    runner = run_ahead()
    monkeypatch.delattr(Memo, "__iter__")
    costs = runner.costs([runner.request({}, "many", seed) for seed in range(2000)])
    assert [cost.value for cost in costs] == [3] * 2000
