"""How commands talk: options they share, progress, warnings and errors."""

import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, NoReturn, TypeVar, get_type_hints

import typer
from typer.core import TyperCommand

from trundle.errors import InputError
from trundle.files.atomic import protecting

Config = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="Settings, as YAML.")]
MapOption = Annotated[Path, typer.Option("--map", metavar="MAP", help="A map folder.")]
MapArgument = Annotated[Path, typer.Argument(metavar="MAP", help="A map folder.")]
BagArgument = Annotated[Path, typer.Argument(metavar="BAG", help="A ROS 2 bag folder, or an .mcap, .db3 or .bag file.")]

_OUTPUTS = ("output", "picture", "annotated")
_Item = TypeVar("_Item")


class _Command(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        """Every path that a command is given is an input, but for where it writes."""
        inputs, output = [], Path(ctx.params.get("output") or os.devnull).resolve()
        types = get_type_hints(self.callback)
        for name, given in ctx.params.items():
            for each in filter(None, given if isinstance(given, list | tuple) else [given]):
                is_path = "Path" in str(types.get(name)) or (isinstance(each, str) and os.path.isfile(each))  # noqa: PTH113
                if is_path and name not in _OUTPUTS and not (name == "onto" and Path(each).resolve() == output):
                    inputs.append(Path(each))
        if output.is_file() and output in (each.resolve() for each in inputs):
            raise InputError(f"Writing {output} would replace its own input. Give another -o.")
        with protecting(inputs):
            return super().invoke(ctx)


class _App(typer.Typer):
    def command(self, name: str | None = None, **options: Any) -> Any:
        return super().command(name, cls=_Command, **options)


def make_app(description: str) -> typer.Typer:
    return _App(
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
