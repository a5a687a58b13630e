"""How commands talk: options they share, progress, warnings and errors."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, NoReturn, TypeVar

import typer

Config = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="Settings, as YAML.")]
MapOption = Annotated[Path, typer.Option("--map", metavar="MAP", help="A map folder.")]
MapArgument = Annotated[Path, typer.Argument(metavar="MAP", help="A map folder.")]
BagArgument = Annotated[Path, typer.Argument(metavar="BAG", help="A ROS 2 bag folder, or an .mcap, .db3 or .bag file.")]

_Item = TypeVar("_Item")


def make_app(description: str) -> typer.Typer:
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def say(text: str, error: bool = False) -> None:
    """Names from bags and maps may hold control characters, which must not reach the terminal."""
    print(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text), file=sys.stderr if error else sys.stdout)


def fail(message: str, status: int) -> NoReturn:
    say(f"error: {message}", error=True)
    sys.exit(status)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"warning: {record.getMessage()}", error=True)


def show_warnings() -> None:
    logging.getLogger("trundle").addHandler(_Warnings(logging.WARNING))


def progress(items: Iterable[_Item], label: str, total: int | None) -> Iterator[_Item]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    if not sys.stderr.isatty():
        say(f"{label}...", error=True)
        yield from items
        return
    count = TextColumn("{task.completed:.0f}" + (f"/{total}" if total else ""))
    with Progress(
        TextColumn(label), BarColumn(), count, TimeElapsedColumn(), console=Console(stderr=True), transient=True
    ) as bar:
        yield from bar.track(items, total)
