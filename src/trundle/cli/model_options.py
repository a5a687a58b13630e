"""Options and steps that the commands about networks share."""

import json
import re
from collections.abc import Sequence
from enum import Enum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trundle.cli.console import say
from trundle.errors import InputError
from trundle.files.text import read_text

if TYPE_CHECKING:
    from trundle.inference.model import Model
    from trundle.models.sets import Sets


class Processor(str, Enum):
    CPU = "cpu"
    GPU = "gpu"
    DLA = "dla"


class Placing(str, Enum):
    AUTO = "auto"
    CPU = "cpu"
    GPU = "gpu"
    DLA = "dla"


ModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help="An ONNX file, or a shipped model's name.")]
ModelOutput = Annotated[Path, typer.Option("-o", "--output", metavar="FILE.onnx", help="The model to write.")]
OnProcessor = Annotated[Processor, typer.Option("--device", help="The processor to measure on.")]
OnAny = Annotated[Placing, typer.Option("--device", help="`auto` takes the fastest. Any other never falls back.")]
Classes = Annotated[
    str | None, typer.Option(metavar="A,B,...", help="Class names in the order of their ids, or a file of them.")
]
Validation = Annotated[
    tuple[Path, Path] | None, typer.Option("--val", metavar="IMAGES LABELS", help="Other pictures, to choose by.")
]


def class_names(option: str | None) -> tuple[str, ...]:
    """From `a,b`, or from a file with a name on each line or a JSON array of them."""
    if option is None:
        return ()
    is_file = "," not in option and (Path(option).suffix or "/" in option)
    text = read_text(Path(option), "file of classes", 1) if is_file else option
    listed = text.lstrip().startswith("[")
    names = _json_names(text, option) if listed else tuple(map(str.strip, re.split(r"[,\n]", text.strip(" ,\n"))))
    if "" in names or not 2 <= len(set(names)) == len(names) <= 255:
        raise InputError(f"--classes gives {len(names)} names. Give 2 to 255 different ones, such as road,pavement.")
    return names


def labelled_sets(images: Path, labels: Path | None, classes: tuple[str, ...]) -> "Sets":
    """From two folders, or from a file of sets."""
    from trundle.models.labelled import LabelledImages
    from trundle.models.sets import Sets, is_sets_file, load_sets

    if is_sets_file(images):
        if labels is not None:
            raise InputError(f"{images} names its own labels, so give no others.")
        if (sets := load_sets(images)).classes != (classes or sets.classes):
            raise InputError(f"The classes of {images} are not the model's, which are {', '.join(classes)}.")
        return sets
    if labels is None or not classes:
        raise InputError(f"Give the folder of labels (--labels) and the --classes of {images}, or a YAML file of sets.")
    return Sets(classes, [LabelledImages(images, labels, classes)], [])


def picture_size(option: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*([1-9]\d{0,3})\s*[xX\u00d7,]\s*([1-9]\d{0,3})\s*", option)):
        raise InputError(f"--size is '{option}', but should be WIDTHxHEIGHT, such as 480x352.")
    return int(match[1]), int(match[2])


def need_pytorch(job: str) -> None:
    if not all(map(find_spec, ("torch", "transformers"))):
        raise InputError(f"{job} needs PyTorch. Install Trundle with its extra: pip install '.[train]'")


def check_model_output(output: Path, source: str = "") -> Path:
    """Refuses before the work, not after. Gives the path for a checkpoint."""
    if output.suffix != ".onnx" or output.is_dir() or output.resolve() == Path(source).resolve():
        raise InputError(f"-o is {output}. Give a file that ends in .onnx and is not the input.")
    return output.with_name(f".{output.name}.checkpoint")


def say_terms(model: "Model") -> None:
    if terms := model.metadata.get("terms"):
        say(f"{model.name}: {terms}", error=True)


def say_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def _json_names(text: str, source: str) -> tuple[str, ...]:
    try:
        return tuple(map(str, json.loads(text)))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not a JSON array of names: {error}.") from None
