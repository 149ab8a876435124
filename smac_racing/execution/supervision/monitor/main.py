"""A supervisor's two processes: one serves requests, and its parent, the guard, outlives it.

Each is a subreaper in a group of its own, so either ends the solver when the other is killed.
"""

from __future__ import annotations

import errno
import os
import select
import signal
import sys
from contextlib import suppress
from functools import partial

from .messages import Command, Limits, Report, receive, send
from .tree import CLOSING_SECONDS, Tree, adopt_orphans
from .watch import Alarms, Dismissed, Lifeline, watch

_OWNER_POLL_SECONDS = 0.25


def main() -> None:
    """Arguments: the connection, its owner's pid and, for a helper process, the command."""
    connection, owner, words = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
    os.set_inheritable(connection, False)
    adopt_orphans()
    if words:
        _keep_helper(connection, owner, words)
    elif server := os.fork():
        _guard(Tree(server), Alarms(connection), owner)
    else:
        os.setpgid(0, 0)
        with suppress(Dismissed, EOFError, ConnectionError):
            _serve(connection)
    os._exit(0)


def _guard(tree: Tree, alarms: Alarms, owner: int) -> None:
    # A fork of the owner may hold the connection open, so also look at who our parent is.
    while tree.reap() and tree.exit_code is None and not alarms.dismissed and os.getppid() == owner:
        alarms.wait(_OWNER_POLL_SECONDS)
    if tree.exit_code is None:  # let it end its own children, so that they get one SIGTERM
        os.kill(tree.root, signal.SIGTERM)
        for _ in range(round(CLOSING_SECONDS / 0.01) + 10):
            if not tree.reap() or tree.exit_code is not None:
                break
            alarms.wait(0.01)
        else:
            tree.end(patient=False)
    tree.end()


def _keep_helper(connection: int, owner: int, words: list[str]) -> None:
    alarms, lifeline = Alarms(connection), Lifeline()
    tree = Tree(_spawn(words, dict(os.environb), []))
    lifeline.tie(tree.root)
    os.closerange(0, 3)  # or the owner would never see the end of the helper's output
    _guard(tree, alarms, owner)
    code = tree.exit_code or 0
    os._exit(code if code >= 0 else 128 - code)


def _serve(connection: int) -> None:
    alarms, lifeline = Alarms(connection), Lifeline()
    while True:
        alarms.poller.modify(connection, select.POLLIN)
        while not alarms.dismissed and not alarms.wait(None):
            pass
        if alarms.dismissed:
            return
        alarms.poller.modify(connection, 0)
        fields, limits = receive(connection)
        request = Command(*fields)
        start = partial(_start, request)
        try:
            report = watch(
                start, Limits(*limits), alarms, lifeline, request.patterns, request.stdout_file
            )
        except (OSError, ValueError) as error:
            send(connection, tuple(Report(error=str(error))))
            return
        send(connection, tuple(report))


def _start(request: Command, stdout: int, stderr: int) -> int:
    os.chdir(request.folder)
    os.putenv(b"PATH", request.environment.get(b"PATH", os.defpath))  # posix_spawnp searches ours
    actions = [(os.POSIX_SPAWN_DUP2, stdout, 1), (os.POSIX_SPAWN_DUP2, stderr, 2)]
    try:
        return _spawn(request.words, request.environment, actions)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
        return _spawn(["/bin/sh", *request.words], request.environment, actions)  # as execvp does


def _spawn(
    words: list[str], environment: dict[bytes, bytes], actions: list[tuple[int, int, int]]
) -> int:
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    return os.posix_spawnp(
        words[0], words, environment, file_actions=actions, setpgroup=0, setsigdef=ignored_by_python
    )
