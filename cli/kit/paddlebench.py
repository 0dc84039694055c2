"""Reports a game's messages to paddlebench.

Outside paddlebench every call returns at once, so it can stay in a shipped game. No call blocks,
and any thread may make one. A message is named by two values of the game's own: its sender, such
as a player's number, and an id, such as that player's tick.
"""
from __future__ import annotations

import json
import os
import time


def _open() -> int | None:
    try:
        # A pipe that is open for reading too never raises SIGPIPE.
        return os.open(os.environ["PADDLEBENCH_REPORT"], os.O_RDWR | os.O_NONBLOCK)
    except (KeyError, OSError):
        return None


_PIPE = _open()


def _report(late: float = 0, **fields: object) -> None:
    if _PIPE is None:
        return
    now = fields["time_ns"] = time.clock_gettime_ns(time.CLOCK_MONOTONIC)
    if late > 0:
        fields["due_ns"] = now - int(late * 1e9)
    try:
        # One short write is never mixed with another.
        os.write(_PIPE, (json.dumps(fields, default=str) + "\n").encode())
    except OSError:
        pass  # The pipe is full, which paddlebench notices by itself.


def ready() -> None:
    """Call it once connected."""
    _report(ready=True)


def send(sender: int | str, id: int | str, to: str | None = None, late: float = 0) -> None:
    """Call it just before a message goes out: to a host or a role, or else to all other players.

    It was due `late` seconds ago. Give that, so that a slow frame counts too.
    """
    _report(late, send=id, sender=sender, to=to)


def deliver(sender: int | str, id: int | str, latest: bool = False) -> None:
    """Call it where a message takes effect. The `latest` state supersedes all earlier."""
    _report(deliver=id, sender=sender, supersedes=bool(latest))


def confirm(sender: int | str, id: int | str, latest: bool = False) -> None:
    """Call it at the sender when the answer is back. The `latest` answer covers all earlier."""
    _report(confirm=id, sender=sender, supersedes=bool(latest))


def stage(sender: int | str, id: int | str, name: str) -> None:
    """Call it anywhere on a message's way, to split its latency there."""
    _report(reach=id, sender=sender, stage=name)


def metric(name: str, value: float) -> None:
    """Reports any other number."""
    _report(metric=name, value=float(value))
