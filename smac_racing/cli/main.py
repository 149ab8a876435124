"""The `smac-racing` command: picks a subcommand and turns errors into exit codes."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from smac_racing.cli.stopping import Stopped, stoppable
from smac_racing.errors import InputError, JobError

COMMANDS = {
    "run": "tune a solver: calibrate, configure, select, test (the default command)",
    "race": "race given candidates, live or on a table of runtimes",
    "check": "check scenarios or PCS files, and run the default once",
    "init": "write a shipped scenario, or a start for your own solver",
    "status": "show how far a job has come",
    "report": "write a job's HTML report",
    "validate": "run given configurations on a set of instances",
    "ablate": "find, by real runs, which changes to the default matter",
    "study": "repeat the paper's evaluation on your own runs",
    "list": "show the installed configurators, protocols and scenarios",
}
USAGE = """\
usage: smac-racing [run] --scenario-file FILE [--validation NAME] [--configurator NAME] [--runs N]
                   [--workers N] [--scheduler ADDRESS | --cluster SYSTEM] [--seed S]
                   [--output-dir DIR] [--json]
       smac-racing COMMAND ...

Tune a solver on easy instances so that it is fast on hard ones.

commands:
{commands}

`smac-racing COMMAND --help` lists a command's options. To try it:
  smac-racing init highs-auctions demo
  smac-racing --scenario-file demo/scenario.txt"""


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if words[:1] == ["--version"]:
        from importlib.metadata import version

        print(f"smac-racing {version('smac-racing')}")
        return 0
    if not words or words[0] in ("-h", "--help", "help"):
        commands = "\n".join(f"  {name:10}{summary}" for name, summary in COMMANDS.items())
        print(USAGE.format(commands=commands), file=sys.stdout if words else sys.stderr)
        return 0 if words else 2
    try:
        return _dispatch(words)
    except InputError as error:
        for problem in error.problems:
            print(f"error: {problem}", file=sys.stderr)
        return 2
    except JobError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as stop:
        print("\nStopped. Finished runs are kept: repeat the command to resume.", file=sys.stderr)
        return 128 + (stop.args[0] if isinstance(stop, Stopped) else signal.SIGINT)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _dispatch(words: list[str]) -> int:
    name = "run" if words[0].startswith("-") else words.pop(0)
    if name not in COMMANDS:
        remedy = f"Commands: {', '.join(COMMANDS)}. A scenario goes after --scenario-file"
        raise InputError(f"there is no command named {name!r}", remedy=remedy)
    from smac_racing.cli.progress import messages_on_stderr

    with stoppable(), messages_on_stderr():
        code: int = import_module(f"smac_racing.cli.{name}").main(words)
    sys.stdout.flush()
    return code
