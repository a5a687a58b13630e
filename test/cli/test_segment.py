import json
import re
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks.segmentation import RECIPE, labelled, on_sidewalks
from support import succeeds, trundle
from support.networks import network
from trundle.files.documents import dump_document
from trundle.inference.model import SHIPPED, load_model
from trundle.perception.segmentation import Segmenter

PICTURE = Image.open(SHIPPED / "test_picture.png")


def test_pictures_as_people_save_them_give_the_same_mask(tmp_path):
    (images := tmp_path / "my pictures").mkdir()
    sideways = Image.Exif()
    sideways[0x0112] = 6
    PICTURE.save(images / "clean.png")
    PICTURE.save(images / "v1.2 \u00e9.JPG", quality=98, subsampling=0)
    PICTURE.convert("RGBA").save(images / "alpha.png")
    PICTURE.convert("CMYK").save(images / "print.tif")
    PICTURE.rotate(90, expand=True).save(images / "phone.png", exif=sideways)
    PICTURE.resize((1024, 640), Image.Resampling.NEAREST).save(images / "large.bmp")
    PICTURE.convert("L").save(images / "grey.png")
    Image.fromarray(np.asarray(PICTURE.convert("L")).astype(np.uint16) * 257).save(images / "deep.png")
    for name in ("._clean.png", "notes.txt"):
        (images / name).write_text("not a picture")
    succeeds("segment", images, "--model", "district", "-o", tmp_path / "out")
    masks = {path.stem: np.asarray(Image.open(path)) for path in (tmp_path / "out").glob("*.png")}
    assert "pavement" in json.loads((tmp_path / "out/classes.json").read_text())
    assert (len(masks), masks["large"].shape) == (8, (640, 1024))
    assert (masks.pop("deep") == masks.pop("grey")).all()
    masks["large"] = masks["large"][::4, ::4]
    assert all(np.mean(mask == masks["clean"]) > 0.98 for mask in masks.values())


@pytest.mark.parametrize("shape", ["3,40,40", "40,40,3"])
def test_a_users_own_model_is_told_its_scaling_once_and_a_wide_picture_keeps_its_place(tmp_path, shape):
    network(f"net (float[N,{shape}] x) => (float[N,{shape}] y) {{ y = Relu(x) }}").save(tmp_path / "bare.onnx")
    stripes = np.repeat(np.repeat(np.uint8([[[255, 0, 0], [0, 0, 255]], [[0, 255, 0], [255, 0, 0]]]), 20, 0), 100, 1)
    Image.fromarray(stripes).save(tmp_path / "wide.png")
    refused = trundle("segment", tmp_path / "wide.png", "--model", tmp_path / "bare.onnx", "-o", tmp_path / "out")
    assert (refused.returncode, "--pixels" in refused.stderr) == (2, True)
    succeeds("model", "optimize", tmp_path / "bare.onnx", "--pixels", "0..1", "-o", tmp_path / "rgb.onnx")
    succeeds("segment", tmp_path / "wide.png", "--model", tmp_path / "rgb.onnx", "-o", tmp_path / "out")
    assert json.loads((tmp_path / "out/classes.json").read_text()) == ["0", "1", "2"]
    assert np.mean(np.asarray(Image.open(tmp_path / "out/wide.png")) == stripes.argmax(axis=2)) > 0.94


@pytest.mark.parametrize(
    ("extra", "options", "cause"),
    [
        ("b.png", [], "Cannot read the picture"),
        ("a.jpg", [], "share a stem"),
        ("", ["--model", "none.onnx"], "There is no model 'none.onnx'"),
        ("", ["--classes", "a,a"], "different ones"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, extra, options, cause):
    (tmp_path / "in").mkdir()
    PICTURE.save(tmp_path / "in/a.png")
    if extra:
        (tmp_path / "in" / extra).write_bytes((tmp_path / "in/a.png").read_bytes()[:999])
    result = trundle("segment", tmp_path / "in", "--model", "district", *options, "-o", tmp_path / "out")
    assert (result.returncode, cause in result.stderr, "Traceback" in result.stderr) == (2, True, False)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_street_on_camvids_test_set(data, tmp_path):
    camvid = RECIPE.sets[0].model_copy(update={"images": Path("camvid/test"), "labels": Path("camvid/testannot")})
    (tmp_path / "a.yaml").write_text(dump_document(RECIPE.model_copy(update={"root": data, "sets": (camvid,)})))
    table = succeeds("model", "evaluate", "street", "--data", tmp_path / "a.yaml")
    scores = dict(re.findall(r"(\w+) +([\d.]+)\n", table))
    assert float(scores["mIoU"]) >= 60
    assert float(scores["pavement"]) >= 75


def test_street_knows_the_pavement_from_on_top_of_it(data):
    with closing(Segmenter(load_model("street"), "cpu")) as segmenter:
        found = on_sidewalks(segmenter.segment, labelled("sidewalks", "test"))
    assert found["Sidewalk IoU, standing on it"] > 64
    assert found["Road called sidewalk (%)"] < 14


def test_build_profile_and_doctor_say_where_a_model_runs(tmp_path):
    assert re.search(r"district runs on the (CPU|GPU|DLA)", succeeds("model", "build", "district"))
    assert "hand-overs: 1" in succeeds("model", "profile", "district", "-o", tmp_path / "a.html")
    assert "<svg" in (tmp_path / "a.html").read_text()
    assert re.search(r"^ok +GPU", succeeds("doctor"), re.MULTILINE)
