"""`trundle model` commands that learn from pictures."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trundle.cli.console import BagArgument, Config, MapOption, progress, say
from trundle.cli.model_options import (
    Classes,
    ModelOutput,
    Validation,
    check_model_output,
    class_names,
    labelled_sets,
    need_pytorch,
    picture_size,
    say_table,
    say_terms,
)
from trundle.errors import InputError, JobFailed

if TYPE_CHECKING:
    from trundle.inference.model import Model
    from trundle.models.labelled import LabelledImages
    from trundle.training.segmentation import Recipe

Backbone = Annotated[
    str, typer.Option(help="ResNet18 weights: a Hugging Face repository, a safetensors file, or `none`.")
]
_RESNET = "timm/resnet18.tv_in1k"
_OWN_CLASSES = ("other", "road", "pavement", "grass")


def train(
    images: Annotated[Path, typer.Argument(metavar="IMAGES", help="A folder of pictures, or a YAML file of sets.")],
    output: ModelOutput,
    labels: Annotated[
        Path | None, typer.Argument(metavar="[LABELS]", help="A PNG of class ids for each, of the same stem.")
    ] = None,
    classes: Classes = None,
    val: Validation = None,
    size: Annotated[str, typer.Option(metavar="WIDTHxHEIGHT", help="The network's input.")] = "480x352",
    width: Annotated[int, typer.Option(min=8, max=128, help="Channels in the first stage.")] = 64,
    backbone: Backbone = _RESNET,
    teacher: Annotated[str | None, typer.Option(help="A DINOv2 to learn from, such as facebook/dinov2-small.")] = None,
    start: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Tune this model, in place of a new network.")
    ] = None,
    epochs: Annotated[int, typer.Option(min=1)] = 50,
    batch: Annotated[int, typer.Option(min=2, max=256, help="Pictures in each step.")] = 6,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    terms: Annotated[str, typer.Option(help="The data's licence, shown whenever the model is used.")] = "",
) -> None:
    """Train a segmentation model and export it. Run it again to resume."""
    need_pytorch("Training")
    from trundle.inference.model import load_model, with_metadata
    from trundle.models.labelled import LabelledImages
    from trundle.training.adapt import adapted
    from trundle.training.fit import Schedule
    from trundle.training.segmentation import Recipe

    checkpoint, sets = check_model_output(output, start or ""), labelled_sets(images, labels, class_names(classes))
    recipe = Recipe(picture_size(size), width, None if backbone == "none" else backbone, epochs, seed, batch, teacher)
    validation = LabelledImages(*val, sets.classes) if val else None
    if start and (teacher or val):
        raise InputError("--start does not go with --teacher or --val.")
    if start:
        model = adapted(load_model(start), sets.training, Schedule(epochs, batch, seed), checkpoint, say)
    else:
        model = _trained(output.stem, sets.training, validation, recipe, checkpoint)
    with_metadata(model, {"terms": terms} if terms else {}).save(output)
    checkpoint.unlink()
    say(f"Wrote {output}. Next: trundle model optimize, then quantize.")


def adapt(
    bag: BagArgument,
    map_folder: MapOption,
    output: ModelOutput,
    model: Annotated[
        str, typer.Option(metavar="NAME_OR_FILE", help="The model to start from, or `none` for the bare backbone.")
    ] = "street",
    backbone: Backbone = _RESNET,
    epochs: Annotated[int, typer.Option(min=1)] = 8,
    config: Config = None,
) -> None:
    """Tune a model on a drive along your own sidewalks, with no labelling. Run it again to resume."""
    need_pytorch("Adapting")
    from trundle.bags.reader import Bag
    from trundle.files.atomic import replacing_folder
    from trundle.inference.model import load_model
    from trundle.maps.store import MapStore
    from trundle.models import optimize
    from trundle.models.quantize import prepared, with_quantizers
    from trundle.models.ranges import histogram_ranges
    from trundle.models.samples import samples_for
    from trundle.models.sets import load_sets
    from trundle.perception.segmentation import Labelling
    from trundle.settings import load_settings
    from trundle.training.adapt import adapted
    from trundle.training.fit import Schedule
    from trundle.training.segmentation import Recipe
    from trundle.training.survey_set import SETS, SHEET, write_survey_set

    checkpoint, settings, store = check_model_output(output, model), load_settings(config), MapStore(map_folder)
    start, folder = None if model == "none" else load_model(model), output.with_suffix(".labels")
    if not (classes := Labelling.of(start).classes if start else _OWN_CLASSES):
        raise InputError(f"{model} does not name its classes. Name them once: trundle model optimize --classes.")
    if "camera" not in (drive := Bag(bag, settings.sensors, with_camera=True, with_near_field=False)).topics:
        raise InputError(f"{bag} has no pictures to learn from. Record the camera too.")
    with replacing_folder(folder, "set of labels", [bag, map_folder]) as staged:
        write_survey_set(drive, store, settings, classes, staged, progress)
    sets = load_sets(folder / SETS)
    say(f"Labelled {len(sets.training[0]) + len(sets.left_out[0])} pictures. Look at {folder / SHEET}.")
    if start:
        say_terms(start)
        tuned = adapted(start, sets.training, Schedule(epochs, 6), checkpoint, say)
    else:
        recipe = Recipe((480, 352), 64, None if backbone == "none" else backbone, epochs, 0)
        plain = _trained(output.stem, sets.training, None, recipe, checkpoint)
        tuned = prepared(optimize.optimize(plain, samples_for(plain, folder / SETS, 4), "cpu").model)
    result = with_quantizers(tuned, histogram_ranges(tuned, lambda: samples_for(tuned, folder / SETS, 40)))
    checkpoint.unlink()
    scores = {title: _right(each, sets.left_out[0]) for title, each in (("Before", start), ("After", result)) if each}
    rows = [[name, *(f"{each[name]:.1f} %" for each in scores.values())] for name in scores["After"]]
    say_table([["Right on the last stretch, left out", *scores], *rows])
    if sum(scores["After"].values()) < sum(scores.get("Before", {}).values()):
        raise JobFailed(f"It is no better than {model}, so it is not written. Check the labels in {folder / SHEET}.")
    result.save(output)
    say(f"Wrote {output}, in INT8. Name it as camera.model.")


def _trained(
    name: str, sets: "list[LabelledImages]", validation: "LabelledImages | None", recipe: "Recipe", checkpoint: Path
) -> "Model":
    from trundle.inference.model import with_metadata
    from trundle.perception.framing import Framing
    from trundle.perception.segmentation import Labelling
    from trundle.training.export import export
    from trundle.training.segmentation import train_network

    network = train_network(sets, validation, recipe, checkpoint, say)
    model = export(network, name, {"image": Framing(*recipe.size).tensor(sets[0][0][0])}, ["scores"])
    return with_metadata(model, Labelling.stated(sets[0].classes, "imagenet").metadata())


def _right(model: "Model", pictures: "LabelledImages") -> dict[str, float]:
    """For each label that the pictures hold, the share of its pixels in per cent."""
    from trundle.models.labelled import Confusion
    from trundle.perception.segmentation import Segmenter
    from trundle.training.self_labels import Label

    confusion = Confusion(pictures)
    with closing(Segmenter[None](model, "cpu")) as segmenter:
        for rgb, ids in pictures:
            confusion.add(ids, segmenter.segment(rgb))
    rows = {label: confusion.counts[label] for label in Label if label is not Label.GROUND}
    return {label.name.lower(): 100 * row[label] / row.sum() for label, row in rows.items() if row.any()}
