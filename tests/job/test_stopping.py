import signal
import subprocess
import sys

import pytest

SCRIPT = """
import contextlib, os, signal, sys, time
from smac_racing.cli import stopping

signal.signal(signal.SIGINT, signal.default_int_handler)
stopping.REPEAT_SECONDS = 0.05
try:
    with stopping.stoppable():
        try:
            with contextlib.suppress(BaseException):
                os.kill(os.getpid(), int(sys.argv[1]))
                time.sleep(20)
            time.sleep(20)
        finally:
            time.sleep(0.3)
            print("cleaned up")
except stopping.Stopped as stop:
    time.sleep(0.3)
    print("stopped by", stop.args[0])
"""


@pytest.mark.parametrize("number", [signal.SIGINT.value, signal.SIGTERM.value])
def test_a_swallowed_signal_still_stops_us_and_lets_the_clean_up_finish(number):
    words = [sys.executable, "-c", SCRIPT, str(number)]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["cleaned up", f"stopped by {number}"], done.stderr
