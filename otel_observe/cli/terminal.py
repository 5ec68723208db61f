"""Results go to standard output; progress and warnings to standard error."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
import msgspec

from otel_observe.model.text import visible


def warn(text: str, *, once: bool = False) -> None:
    """With `once`, a command that keeps running does not repeat what it has said."""
    said: set[str] = click.get_current_context().meta.setdefault("otel_observe.said", set())
    if not (once and text in said):
        said.add(text)
        click.echo(visible(text), err=True)


def terminal_width() -> int:
    """Lines longer than this are hard to read even where they fit."""
    return min(shutil.get_terminal_size((120, 24)).columns, 120)


def print_styled(text: str) -> None:
    """Text with colour codes, which are dropped in a pipe and under NO_COLOR."""
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    click.echo(text, color=False if is_plain else None)


def print_text(text: str) -> None:
    """A document, as UTF-8 whatever the terminal's encoding."""
    click.echo(text.encode(errors="replace"), nl=not text.endswith("\n"))


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value), indent=2))


@contextmanager
def progress(label: str, total_bytes: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each number of bytes done. Shows nothing unless on a terminal."""
    if not sys.stderr.isatty() or not total_bytes:
        yield lambda _bytes: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    # A bar that fills the line is left behind when ^C wraps it.
    width = max(min(terminal_width() - len(label) - 20, 40), 1)
    columns = (label, BarColumn(width), TaskProgressColumn(), TimeRemainingColumn())
    # No refresh thread, as workers are forked while the bar is up.
    with Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task(label, total=total_bytes)
        shown = done = 0

        def advance(size: int) -> None:
            nonlocal shown, done
            done += size
            if (done - shown) * 200 >= total_bytes:
                shown = done
                bar.update(task, completed=done, refresh=True)

        yield advance
