"""A street model on pictures that it was neither trained nor chosen on.

python -m benchmarks.segmentation float.onnx int8.onnx
"""

import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.common import data, table
from trundle.files.documents import load_document
from trundle.inference.dispatch import open_session
from trundle.inference.model import load_model
from trundle.inference.session import latencies_ms
from trundle.models.labelled import Confusion, LabelledImages
from trundle.models.sets import SetsFile
from trundle.perception.segmentation import Segmenter

RECIPE = load_document(Path(__file__).parents[1] / "src/trundle/data/models/street.yaml", SetsFile, "file of sets")
ROAD, SIDEWALK, GRASS = 1, 2, 3


def labelled(name, split):
    entry = next(each for each in RECIPE.sets if each.images.parts[0] == name)
    whole = LabelledImages(data(f"{name}/{split}"), data(f"{name}/{split}annot"), RECIPE.classes, entry.meanings())
    return whole.part(slice(round(len(whole) * (1 - entry.left_out)), None)) if entry.left_out else whole


def just_ahead(mask):
    height, width = mask.shape
    return mask[int(0.85 * height) :, int(0.35 * width) : int(0.65 * width)]


def confusion_of(segment, pictures):
    confusion = Confusion(pictures)
    for rgb, ids in pictures:
        confusion.add(ids, segment(rgb))
    return confusion


def on_sidewalks(segment, pictures):
    every, standing, called_road = Confusion(pictures), Confusion(pictures), []
    for rgb, ids in pictures:
        every.add(ids, mask := segment(rgb))
        if np.mean(just_ahead(ids) == SIDEWALK) > 0.7:
            standing.add(ids, mask)
            called_road.append(np.mean(just_ahead(mask) == RECIPE.classes.index("road")) > 0.5)
    return {
        "Sidewalk IoU, standing on it": standing.iou_percent()[SIDEWALK],
        "Ground ahead called road (%)": 100 * np.mean(called_road),
        "Sidewalk IoU, all pictures": every.iou_percent()[SIDEWALK],
        "Road called sidewalk (%)": 100 * every.counts[ROAD, SIDEWALK] / every.counts[ROAD].sum(),
    }


def figures(segment, sidewalks, verges, camvid):
    grass, streets = confusion_of(segment, verges).counts[GRASS], confusion_of(segment, camvid)
    return on_sidewalks(segment, sidewalks) | {
        "Grass called sidewalk (%)": 100 * grass[SIDEWALK] / grass.sum(),
        "Grass called grass (%)": 100 * grass[GRASS] / grass.sum(),
        "CamVid mIoU": streets.mean_iou_percent(),
        "CamVid pavement IoU": streets.iou_percent()[RECIPE.classes.index("pavement")],
    }


def main(arguments=()):
    sets = labelled("sidewalks", "test"), labelled("verges", "train"), labelled("camvid", "test")
    models, columns = [load_model(name) for name in arguments or ["street"]], []
    for model, time_ms in zip(models, latencies_ms(*(open_session(each, "cpu") for each in models)), strict=True):
        with closing(Segmenter(model, "cpu")) as segmenter:
            columns.append(figures(segmenter.segment, *sets) | {"MB": len(model.content) / 1e6, "ms": time_ms})
    table(["", *(model.name for model in models)], [[key, *(f"{c[key]:.1f}" for c in columns)] for key in columns[0]])


if __name__ == "__main__":
    main(sys.argv[1:])
