"""`trundle model` commands that write a model."""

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
    need_pytorch,
    picture_size,
)
from trundle.errors import InputError

if TYPE_CHECKING:
    from trundle.inference.model import Model

Data = Annotated[
    Path | None, typer.Option(metavar="IMAGES_OR_NPZ", help="Real inputs: pictures, or stacked arrays by input name.")
]
Size = Annotated[str | None, typer.Option(metavar="WIDTHxHEIGHT", help="For a model whose picture size is open.")]


class Method(str, Enum):
    MINMAX = "minmax"
    HISTOGRAM = "histogram"
    QAT = "qat"
    FP16 = "fp16"


def train(
    images: Annotated[Path, typer.Argument(metavar="IMAGES", help="A folder of pictures.")],
    labels: Annotated[Path, typer.Argument(metavar="LABELS", help="A PNG of class ids for each, of the same stem.")],
    classes: Classes,
    output: ModelOutput,
    val: Validation = None,
    size: Annotated[str, typer.Option(metavar="WIDTHxHEIGHT", help="The network's input.")] = "480x352",
    width: Annotated[int, typer.Option(min=8, max=128, help="Channels in the first stage.")] = 64,
    backbone: Annotated[
        str, typer.Option(help="ResNet18 weights: a Hugging Face repository, a safetensors file, or `none`.")
    ] = "timm/resnet18.tv_in1k",
    epochs: Annotated[int, typer.Option(min=1)] = 50,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    terms: Annotated[str, typer.Option(help="The data's licence, shown whenever the model is used.")] = "",
) -> None:
    """Train a segmentation model and export it. Run it again to resume."""
    need_pytorch("Training")
    from trundle.inference.model import with_metadata
    from trundle.models.labelled import LabelledImages
    from trundle.perception.framing import Framing
    from trundle.perception.segmentation import Labelling
    from trundle.training.export import export
    from trundle.training.segmentation import Recipe, train_network

    names, checkpoint = class_names(classes), check_model_output(output)
    recipe = Recipe(picture_size(size), width, None if backbone == "none" else backbone, epochs, seed)
    training, validation = LabelledImages(images, labels, names), LabelledImages(*val, names) if val else None
    network = train_network(training, validation, recipe, checkpoint, say)
    model = export(network, output.stem, {"image": Framing(*recipe.size).tensor(training[0][0])}, ["scores"])
    with_metadata(model, Labelling(classes=names).metadata() | ({"terms": terms} if terms else {})).save(output)
    checkpoint.unlink()
    say(f"Wrote {output}, which gives PyTorch's results. Next: trundle model optimize, then quantize.")


def optimize(
    model: ModelArgument,
    output: ModelOutput,
    data: Data = None,
    size: Size = None,
    argmax: Annotated[bool, typer.Option(help="Have a segmentation model give class ids, not scores.")] = True,
    device: OnProcessor = Processor.CPU,
) -> None:
    """Fold batch norm and put the argmax in the graph, and verify that the results are the same."""
    from trundle.inference.dispatch import open_session
    from trundle.inference.model import load_model
    from trundle.inference.session import latencies_ms
    from trundle.models import optimize as rewriter
    from trundle.models.samples import samples_for

    check_model_output(output, model)
    before = load_model(model, picture_size(size) if size else None)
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
    size: Size = None,
) -> None:
    """Make a model INT8 or FP16, in the form that TensorRT takes."""
    from trundle.inference.dispatch import open_session
    from trundle.inference.model import load_model
    from trundle.inference.precision import as_half
    from trundle.models.quantize import prepared, with_quantizers
    from trundle.models.ranges import histogram_ranges, min_max_ranges
    from trundle.models.samples import samples_for

    checkpoint, source = check_model_output(output, model), load_model(model, picture_size(size) if size else None)
    network = prepared(source)
    if method is Method.FP16:
        result = as_half(network)
    elif data is None or (method is Method.QAT and labels is None):
        raise InputError("INT8 needs inputs like those the model will get. Give --data, and for QAT --labels too.")
    else:
        tune = _tuner(network, (data, labels), val, class_names(classes)) if labels and method is Method.QAT else None
        find = min_max_ranges if method is Method.MINMAX else histogram_ranges
        ranges = find(network, lambda: progress(samples_for(network, data, samples), "Finding ranges", None))
        result = with_quantizers(
            *(tune(network, ranges, epochs=epochs, checkpoint=checkpoint) if tune else (network, ranges))
        )
    open_session(result, "cpu").close()
    result.save(output)
    if method is Method.QAT:
        checkpoint.unlink()
    sizes = f"{len(source.content) / 1e6:.2f} -> {len(result.content) / 1e6:.2f} MB"
    say(f"Wrote {output}: {sizes}. See what it cost with trundle model evaluate.")


def _tuner(
    model: "Model", training: tuple[Path, Path], validation: tuple[Path, Path] | None, classes: tuple[str, ...]
) -> "Callable[..., tuple[Model, dict[str, float]]]":
    need_pytorch("QAT")
    from trundle.models.labelled import LabelledImages
    from trundle.perception.segmentation import Segmenter
    from trundle.training.qat import tune_for_int8

    with closing(Segmenter[None](model, "cpu", classes=classes)) as segmenter:
        names = segmenter.classes
    data = LabelledImages(*training, names), LabelledImages(*validation, names) if validation else None
    return partial(tune_for_int8, data=data, say=say)
