import misbehaving
import pytest

from smac_racing.execution.supervision import attempts
from smac_racing.execution.supervision.supervisor import close_supervisors


@pytest.fixture
def supervised(monkeypatch):
    """Fails the test if a solver outlasts its run, or a supervisor its closing."""
    close_supervisors()
    misbehaving.mark(monkeypatch)
    monkeypatch.setattr(attempts, "SHUTDOWN_SECONDS", 0.05)
    monkeypatch.setattr(attempts, "FIRST_RETRY_SECONDS", 0.01)
    yield
    solvers = misbehaving.marked(lambda command: "monitor.main" not in str(command))
    close_supervisors()
    assert not misbehaving.survivors()
    assert not solvers
