"""What a runner reports as run ahead in vain, and what its bookkeeping costs."""

from smac_racing import Objective, Outcome, Status
from smac_racing.evaluation.cache import RunCache
from smac_racing.evaluation.evaluator import Evaluator
from smac_racing.execution.workers.pool import HOST, Ended, InlinePool, RunContext, Slot
from smac_racing.store.folder import Store


class ThreeSeconds:
    def run(self, config, instance, seed, cutoff):
        return Outcome(Status.SOLVED, 3.0) if cutoff > 3 else Outcome(Status.TIMEOUT, cutoff)


class TwoSlots(InlinePool):
    """Both tasks end in the same wait."""

    def __init__(self, store=None):
        super().__init__(RunContext(ThreeSeconds(), store))
        self.ended = []

    def slots(self):
        return [Slot(HOST, HOST)] * 2

    def idle(self):
        return self.slots()[len(self.ended) :]

    def start(self, slot, function, *arguments):
        self.ended.append(Ended(len(self.ended), function(self._context, *arguments)))
        return self.ended[-1].task

    def wait(self):
        ended, self.ended = self.ended, []
        return ended


def run_ahead(store=None, scope="select"):
    evaluator = Evaluator(TwoSlots(store), scope, objective=Objective(), cutoff=10)
    evaluator.costs(
        [evaluator.request({}, "now", 1)], lambda _: [evaluator.request({}, "later", 1)]
    )
    return evaluator


def test_an_early_run_is_waste_as_far_as_nobody_asks_for_it():
    evaluator = run_ahead()
    assert evaluator.scheduler.wasted_seconds == 3
    for cap, wasted in (1, 2), (10, 0), (1, 0):
        evaluator.costs([evaluator.request({}, "later", 1, cap)])
        assert evaluator.scheduler.wasted_seconds == wasted


def test_the_waste_of_another_scope_is_not_counted_again(tmp_path):
    assert run_ahead(Store(tmp_path)).scheduler.wasted_seconds == 3
    evaluator = Evaluator(TwoSlots(Store(tmp_path)), "ablate", objective=Objective(), cutoff=10)
    evaluator.scheduler.reuse("")
    assert evaluator.scheduler.wasted_seconds == 0


def test_a_finished_task_does_not_read_the_whole_memo(monkeypatch):
    evaluator = run_ahead()
    monkeypatch.delattr(RunCache, "__iter__")
    costs = evaluator.costs([evaluator.request({}, "many", seed) for seed in range(2000)])
    assert [cost.value for cost in costs] == [3] * 2000
