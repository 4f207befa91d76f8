"""A bar on standard error, if that is a terminal, which disappears when the work is done."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from ..extras import import_extra


class Progress:
    def __init__(self, bar: Any = None) -> None:
        self._bar = bar

    def stage(self, description: str, total: int | None = None) -> None:
        """Begin a stage. With no `total`, the bar pulses beside the time that has passed."""
        if self._bar:
            for task in self._bar.task_ids:
                self._bar.remove_task(task)
            self._bar.add_task(description, total=total)

    def steps(self, description: str, total: int, step: int) -> Iterator[slice]:
        """A stage that goes through `total` things, in equal parts of at least `step`."""
        parts = max(total // step, 1)
        self.stage(description, total if parts > 1 else None)
        for part in range(parts):
            done = total * (part + 1) // parts
            yield slice(total * part // parts, done)
            if self._bar:
                self._bar.update(self._bar.task_ids[0], completed=done)


@contextlib.contextmanager
def shown() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield Progress()
        return
    rich, console = import_extra("rich.progress", "cli"), import_extra("rich.console", "cli")
    columns = (
        rich.TextColumn("{task.description}"),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeElapsedColumn(),
    )
    with rich.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        yield Progress(bar)
