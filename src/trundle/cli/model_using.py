"""Commands that run a model."""

import json
import math
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from trundle.cli.console import progress, say
from trundle.cli.model_options import (
    Classes,
    ModelArgument,
    OnAny,
    OnProcessor,
    Placing,
    Processor,
    class_names,
    labelled_sets,
    say_table,
    say_terms,
)
from trundle.errors import InputError

Models = Annotated[list[str], typer.Argument(metavar="MODEL...", help="ONNX files, or shipped models' names.")]


def segment(
    images: Annotated[Path, typer.Argument(metavar="IMAGES", help="A folder of pictures, or one picture.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write.")],
    model: Annotated[
        str, typer.Option(metavar="NAME_OR_FILE", help="`street`, `district` or an ONNX file.")
    ] = "street",
    classes: Classes = None,
    device: OnAny = Placing.AUTO,
) -> None:
    """Write a PNG of class ids for each picture, and the classes' names."""
    from trundle.files.atomic import replacing_folder
    from trundle.files.images import images_by_stem, read_rgb, write_png
    from trundle.inference.model import load_model
    from trundle.perception.segmentation import Segmenter

    paths, network = images_by_stem(images), load_model(model)
    with (
        replacing_folder(output, "set of masks", [images]) as folder,
        closing(Segmenter[None](network, device.value, classes=class_names(classes))) as segmenter,
    ):
        say_terms(network)
        for stem, path in progress(paths.items(), "Segmenting", len(paths)):
            write_png(folder / f"{stem}.png", segmenter.segment(read_rgb(path)))
        (folder / "classes.json").write_text(json.dumps(segmenter.classes) + "\n", encoding="utf-8")
    say(f"Wrote {len(paths)} masks to {output}.")


def build(model: ModelArgument, device: OnAny = Placing.AUTO) -> None:
    """Build and cache this machine's TensorRT engines, so that the robot starts at once."""
    from trundle.inference.dispatch import place
    from trundle.inference.model import load_model
    from trundle.inference.session import latencies_ms

    network = load_model(model)
    placement = place(network, device.value)
    with closing(placement.session):
        times_ms = placement.latency_ms or {placement.device: latencies_ms(placement.session)[0]}
    times = ", ".join(f"{name.upper()} {time_ms:.2f} ms" for name, time_ms in times_ms.items())
    say(f"{network.name} runs on the {placement.device.upper()}. With transfers: {times}.")


def profile(
    models: Models,
    output: Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE.html", help="Also draw it.")] = None,
    device: OnProcessor = Processor.CPU,
) -> None:
    """Show the time of each layer, what fused and what DLA can take, for one model or several side by side."""
    from trundle.inference.model import load_model
    from trundle.models import profile as profiler

    if output and output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"-o is {output}. Give a file that ends in .html.")
    profiles = [profiler.profile(network, device.value) for network in [load_model(name) for name in models]]
    for each in profiles:
        total_ms = sum(kernel.time_ms for kernel in each.kernels) or 1.0
        rows = [
            (k.title, k.operators, f"{k.time_ms:7.3f}", f"{k.time_ms / total_ms:5.1%}", k.not_on_dla)
            for k in each.kernels
        ]
        say_table([(each.name, "Layers in one kernel", "     ms", "Share", "Not on DLA, since"), *rows])
        say("")
    facts = [each.facts() for each in profiles]
    say_table([["", *(each.name for each in profiles)], *([key, *(each[key] for each in facts)] for key in facts[0])])
    if output:
        from trundle.report.profile_page import write_profile_page

        write_profile_page(output, profiles, [Path(name) for name in models])
        say(f"Graph: {output}")


def evaluate(
    models: Models,
    images: Annotated[
        Path, typer.Option("--data", metavar="IMAGES", help="A folder of pictures, or a YAML file of sets.")
    ],
    labels: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="A PNG of class ids for each, of the same stem.")
    ] = None,
    classes: Classes = None,
    device: OnProcessor = Processor.CPU,
) -> None:
    """Measure the accuracy, size and speed of segmentation models."""
    from trundle.inference.model import load_model
    from trundle.models import evaluate as evaluator
    from trundle.perception.segmentation import Segmenter

    columns: list[dict[str, str]] = []
    for network in [load_model(name) for name in models]:
        with closing(Segmenter[None](network, device.value, classes=class_names(classes))) as segmenter:
            sets, column = labelled_sets(images, labels, segmenter.classes), {"": network.name}
            for each in (scored := sets.left_out or sets.training):
                scores, of = evaluator.evaluate(segmenter, each, progress), f"{each.title}: " * (len(scored) > 1)
                column[f"{of}mIoU"] = f"{scores.mean_iou_percent:.1f}"
                column |= {
                    f"  {of}{name}": "-" if math.isnan(iou) else f"{iou:.1f}"
                    for name, iou in scores.iou_percent.items()
                }
        columns.append(column | {"MB": f"{len(network.content) / 1e6:.2f}", "ms a frame": f"{scores.frame_ms:.1f}"})
    keys = dict.fromkeys(key for column in columns for key in column)
    say_table([[key, *(column.get(key, "-") for column in columns)] for key in keys])
