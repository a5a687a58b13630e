"""Sets whose labels differ or are partial, the views made of them, and learning from a teacher."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import Dinov2Config, Dinov2Model

from support import succeeds
from trundle.errors import InputError
from trundle.models.labelled import Confusion
from trundle.models.sets import load_sets
from trundle.perception.framing import Framing
from trundle.training.augment import Views
from trundle.training.device import DEVICE
from trundle.training.losses import SegmentationLoss
from trundle.training.teacher import teachers_features

SETS = """
classes: [road, pavement, grass]
sets:
  - {images: pictures, labels: paved, ids: [[road, grass], pavement], left_out: 0.25}
  - {images: pictures, labels: green, ids: [[road, pavement], grass]}
"""
COLOURS = np.array([(40, 40, 45), (210, 190, 180), (50, 170, 40)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """No label says `road`: it is what neither set calls anything else."""
    folder, rng = tmp_path_factory.mktemp("sets"), np.random.default_rng(0)
    for index in range(16):
        truth = rng.permutation(3)[np.indices((64, 64))[1] * 3 // 64]
        made = {"pictures": COLOURS[truth], "truth": truth, "paved": truth == 1, "green": truth == 2}
        for name, pixels in made.items():
            (folder / name).mkdir(exist_ok=True)
            Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{name}/{index:02d}.png")
    (folder / "sets.yaml").write_text(SETS)
    config = Dinov2Config(hidden_size=16, num_hidden_layers=4, num_attention_heads=2, image_size=56)
    Dinov2Model(config).save_pretrained(folder / "teacher")
    return folder


@pytest.mark.parametrize("taught", [False, True])
def test_two_partial_sets_teach_every_class(folder, taught):
    options = ["--size", "64x64", "--width", 8, "--backbone", "none", "--epochs", 40, "-o", model := folder / "a.onnx"]
    said = succeeds("model", "train", folder / "sets.yaml", *options, *["--teacher", folder / "teacher"] * taught)
    assert ("The teacher is reading 28 pictures" in said) == taught
    table = succeeds("model", "evaluate", model, "--data", folder / "pictures", "--labels", folder / "truth")
    assert float(re.search("mIoU(.*)", table)[1]) > 75
    assert "road or grass" in succeeds("model", "evaluate", model, "--data", folder / "sets.yaml")
    assert not list(folder.glob(".a.*"))


def test_a_finished_model_is_tuned_to_one_more_class(folder, tmp_path):
    options = ["--size", "64x64", "--width", 8, "--backbone", "none", "--epochs", 30, "--classes", "road,pavement"]
    succeeds("model", "train", folder / "pictures", folder / "paved", *options, "-o", tmp_path / "a.onnx")
    succeeds("model", "optimize", tmp_path / "a.onnx", "-o", two := tmp_path / "b.onnx")
    succeeds(
        "model", "train", folder / "sets.yaml", "--start", two, "--epochs", 160, "-o", three := tmp_path / "c.onnx"
    )
    table = succeeds("model", "evaluate", three, "--data", folder / "pictures", "--labels", folder / "truth")
    assert float(re.search("grass(.*)", table)[1]) > 50


def test_what_is_left_out_is_never_trained_on(folder):
    sets = load_sets(folder / "sets.yaml")
    assert [path.stem for path in sets.left_out[0].pictures()] == ["12", "13", "14", "15"]
    assert [len(each) for each in (*sets.training, *sets.left_out)] == [12, 16, 4]


def test_any_class_that_a_label_allows_is_right(folder):
    confusion = Confusion(load_sets(folder / "sets.yaml").training[0])
    confusion.add(np.array([0, 0, 0, 1, 1, 1, 255], np.uint8), np.array([0, 2, 1, 1, 2, 255, 1], np.uint8))
    assert confusion.counts.tolist() == [[2, 1, 0], [1, 1, 1]]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("pavement], left", "pavment], left", "name 'pavment'"),
        ("grass]\nsets", "road]\nsets", "twice"),
        ("0.25", "25", "left_out"),
    ],
)
def test_a_mistake_in_the_file_is_named(folder, old, new, cause):
    (folder / "bad.yaml").write_text(SETS.replace(old, new))
    with pytest.raises(InputError, match=cause):
        load_sets(folder / "bad.yaml")


def test_a_teacher_that_is_missing_is_named(folder):
    with pytest.raises(InputError, match="Cannot use the teacher"):
        teachers_features(str(folder / "truth"), None, print)


def test_views_step_onto_a_sidewalk_that_was_seen_from_the_road(tmp_path):
    rows, columns = np.indices((128, 160))
    ids = np.where(rows < 56, 2, columns - 80 > 0.9 * (rows - 56)).astype(np.uint8)
    for name, pixels in (("pictures", COLOURS[ids]), ("labels", ids)):
        (tmp_path / name).mkdir()
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / name / "0.png")
    (tmp_path / "a.yaml").write_text("classes: [road, pavement, sky]\nsets: [{images: pictures, labels: labels}]")
    views = Views(load_sets(tmp_path / "a.yaml").training, Framing(160, 128), is_cropped=False)
    views.features = torch.nn.functional.avg_pool2d(torch.tensor(ids == 1, device=DEVICE)[None, None].float(), 16)
    images, allowed, features = (each.cpu() for each in next(views.batches(200, np.random.default_rng(0))))
    assert ((features[:, 0] > 0.5) == allowed[:, 1, 8::16, 8::16]).float().mean() > 0.95
    stands_on_it = allowed[:, 1, -16:, 60:100].float().mean((1, 2)) > 0.7
    assert 0.1 < stands_on_it.float().mean() < 0.5
    red = [(images[:, 0] * allowed[:, k]).sum((1, 2)) / allowed[:, k].sum((1, 2)) for k in (0, 1)]
    assert torch.all((red[1] > red[0])[torch.isfinite(red[0] + red[1])])


def test_a_broad_label_does_not_favour_the_rarer_of_its_classes():
    loss = SegmentationLoss(SimpleNamespace(class_pixels=np.array([1000.0, 1.0, 500.0]), classes=("a", "b", "c")))
    scores = torch.zeros((1, 3, 8, 8), requires_grad=True)
    loss(scores, torch.tensor([True, True, False])[None, :, None, None].expand(1, 3, 8, 8)).backward()
    common, rare, excluded = scores.grad.sum((0, 2, 3)).tolist()
    assert common == pytest.approx(rare)
    assert rare < 0 < excluded
