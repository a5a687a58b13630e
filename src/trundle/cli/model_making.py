"""`trundle model` commands that make a model smaller and faster."""

from collections.abc import Callable
from contextlib import closing
from enum import Enum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trundle.cli.console import progress, say
from trundle.cli.model_options import (
    Classes,
    ModelArgument,
    ModelOutput,
    OnProcessor,
    Processor,
    Validation,
    check_model_output,
    class_names,
    labelled_sets,
    need_pytorch,
    picture_size,
    say_table,
)
from trundle.errors import InputError

if TYPE_CHECKING:
    from trundle.inference.model import Model

Data = Annotated[
    Path | None,
    typer.Option(metavar="IMAGES_OR_NPZ", help="Real inputs: pictures, a YAML file of sets, or stacked arrays."),
]
Size = Annotated[str | None, typer.Option(metavar="WIDTHxHEIGHT", help="For a model whose picture size is open.")]


class Method(str, Enum):
    MINMAX = "minmax"
    HISTOGRAM = "histogram"
    QAT = "qat"
    FP16 = "fp16"


def optimize(
    model: ModelArgument,
    output: ModelOutput,
    data: Data = None,
    size: Size = None,
    classes: Classes = None,
    pixels: Annotated[
        str | None,
        typer.Option(
            metavar="SCALING",
            help="What it takes: imagenet, 0..1, 0..255, -1..1, or MEAN/STD of 0..1 values, each R,G,B.",
        ),
    ] = None,
    bgr: Annotated[bool, typer.Option("--bgr", help="With --pixels: it takes blue first.")] = False,
    argmax: Annotated[
        bool | None, typer.Option(help="Have it give class ids, not scores. By default, if its classes are named.")
    ] = None,
    device: OnProcessor = Processor.CPU,
) -> None:
    """Fold batch norm and put the argmax in the graph, and verify that the results are the same."""
    from trundle.inference.dispatch import open_session
    from trundle.inference.model import load_model, with_metadata
    from trundle.inference.session import latencies_ms
    from trundle.models import optimize as rewriter
    from trundle.models.samples import samples_for
    from trundle.perception.segmentation import Labelling

    check_model_output(output, model)
    if bgr and not pixels:
        raise InputError("--bgr goes with --pixels.")
    stated = Labelling.stated(class_names(classes), pixels, bgr)
    before = with_metadata(load_model(model, picture_size(size) if size else None), stated.metadata())
    samples = samples_for(before, data, 16) if data else map(before.random_inputs, range(4))
    result = rewriter.optimize(before, samples, device.value, argmax)
    with closing(open_session(before, device.value)) as old, closing(open_session(result.model, device.value)) as new:
        old_ms, new_ms = latencies_ms(old, new, runs=21)
    result.model.save(output)
    old_count, new_count = rewriter.layer_count(before), rewriter.layer_count(result.model)
    say(
        f"Layers: {old_count} -> {new_count} ({new_count / max(old_count, 1) - 1:+.0%}); "
        f"{result.folded} batch norms folded."
    )
    if result.layout:
        times = ", ".join(f"{layout} {time_ms:.2f} ms" for layout, time_ms in result.layout_ms.items())
        say(f"Argmax: {result.layout} is kept ({times}). {result.transpose_note}")
    added = ", now with the argmax" if result.layout else ""
    say(f"Latency on the {device.name}: {old_ms:.2f} -> {new_ms:.2f} ms{added}.")
    ties = f", but for {result.ties} pixels whose best scores tie" if result.ties else ""
    say(f"Results are the same on {'your' if data else 'random'} inputs{ties}. Wrote {output}.")


def quantize(
    model: ModelArgument,
    output: ModelOutput,
    method: Annotated[Method, typer.Option(help="How INT8 ranges are found, or FP16.")] = Method.HISTOGRAM,
    data: Data = None,
    labels: Annotated[Path | None, typer.Option(metavar="FOLDER", help="For QAT: the pictures' labels.")] = None,
    val: Validation = None,
    classes: Classes = None,
    samples: Annotated[int, typer.Option(min=1, help="How many inputs to find ranges on, evenly spread.")] = 100,
    epochs: Annotated[int, typer.Option(min=1, help="For QAT.")] = 3,
    keep_float: Annotated[
        str,
        typer.Option(
            metavar="COUNT_OR_NAMES", help="Leave in float so many of the layers that hurt most, or those named."
        ),
    ] = "0",
    size: Size = None,
) -> None:
    """Make a model INT8 or FP16, in the form that TensorRT takes."""
    from trundle.inference.dispatch import open_session
    from trundle.inference.model import load_model
    from trundle.inference.precision import as_half
    from trundle.inference.session import latencies_ms
    from trundle.models.damage import Damage
    from trundle.models.quantize import layer_names, prepared, with_quantizers
    from trundle.models.ranges import histogram_ranges, min_max_ranges
    from trundle.models.samples import samples_for

    checkpoint, source = check_model_output(output, model), load_model(model, picture_size(size) if size else None)
    network = prepared(source)
    if method is not Method.FP16 and data is None:
        raise InputError("INT8 needs inputs like those the model will get. Give --data.")
    if keep_float != "0" and method in (Method.FP16, Method.QAT):
        raise InputError("--keep-float is for the methods minmax and histogram.")
    in_float = [] if keep_float.isdecimal() else [name.strip() for name in keep_float.split(",")]
    if unknown := [name for name in in_float if name not in layer_names(network)]:
        raise InputError(f"There is no layer '{unknown[0]}'. The model has: {', '.join(layer_names(network))}.")
    damage = Damage(network, list(samples_for(network, data, 8) if data else map(network.random_inputs, range(4))))
    if method is Method.FP16 or data is None:
        result = as_half(network)
    else:
        tune = _tuner(network, (data, labels), val, class_names(classes)) if method is Method.QAT else None
        find = min_max_ranges if method is Method.MINMAX else histogram_ranges
        ranges = find(network, lambda: progress(samples_for(network, data, samples), "Finding ranges", None))
        if tune:
            result = with_quantizers(*tune(network, ranges, epochs=epochs, checkpoint=checkpoint))
        else:
            by_layer = damage.by_layer(ranges, progress)
            in_float = in_float or list(by_layer)[: int(keep_float)]
            result = with_quantizers(network, ranges, in_float)
            rows = [(name, f"{error:.2%}", "left in float" * (name in in_float)) for name, error in by_layer.items()]
            say_table([("Layers that hurt most", "Error alone", ""), *rows[: max(5, len(in_float))]])
    errors = ", ".join(f"{name} {error:.2%}" for name, error in damage.of(result).items())
    with closing(open_session(network, "cpu")) as old, closing(open_session(result, "cpu")) as new:
        old_ms, new_ms = latencies_ms(old, new, runs=11)
    say(f"Error against float: {errors}. Latency on the CPU: {old_ms:.2f} -> {new_ms:.2f} ms.")
    result.save(output)
    if method is Method.QAT:
        checkpoint.unlink()
    sizes = f"{len(source.content) / 1e6:.2f} -> {len(result.content) / 1e6:.2f} MB"
    say(f"Wrote {output}: {sizes}.")


def _tuner(
    model: "Model", training: tuple[Path, Path | None], validation: tuple[Path, Path] | None, classes: tuple[str, ...]
) -> "Callable[..., tuple[Model, dict[str, float]]]":
    need_pytorch("QAT")
    from trundle.models.labelled import LabelledImages
    from trundle.perception.segmentation import Segmenter
    from trundle.training.qat import tune_for_int8

    with closing(Segmenter[None](model, "cpu", classes=classes)) as segmenter:
        names = segmenter.classes
    data = labelled_sets(*training, names).training, LabelledImages(*validation, names) if validation else None
    return partial(tune_for_int8, data=data, say=say)
