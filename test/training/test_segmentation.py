"""A user's way from folders of pictures to an INT8 model, on shapes that are learnt in seconds."""

import json
import re

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from scipy.special import log_softmax

from support import succeeds, trundle
from support.networks import outputs_of, segmenter
from trundle.errors import BadModel, InputError
from trundle.inference.model import load_model
from trundle.models.labelled import LabelledImages
from trundle.models.optimize import layer_count, optimize
from trundle.models.quantize import prepared, with_quantizers
from trundle.models.ranges import min_max_ranges
from trundle.perception.segmentation import framing_of
from trundle.training.network import SegmentationNetwork
from trundle.training.onnx_module import OnnxModule
from trundle.training.qat import tune_for_int8
from trundle.training.segmentation import Recipe, train_network

CLASSES = ("dark", "light")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("training"), np.random.default_rng(0)
    for name in ("images", "labels"):
        (folder / name).mkdir()
    for index in range(24):
        rows, columns = np.indices((70, 90))
        ids = (np.hypot(rows - rng.uniform(10, 60), columns - rng.uniform(10, 80)) < 30).astype(np.uint8)
        Image.fromarray(30 + 170 * ids + rng.integers(0, 30, ids.shape, np.uint8)).save(folder / f"images/{index}.jpg")
        ids[:3] = 2
        Image.fromarray(ids).save(folder / f"labels/{index}.png")
    return folder


def test_train_optimize_quantize_evaluate_and_segment(folder):
    pair, plain, small, int8 = (folder / "images", folder / "labels"), *(folder / f"{n}.onnx" for n in "abc")
    options = ["--classes", "dark, light", "--size", "64x64", "--width", 8, "--backbone", "none", "--epochs", 15]
    assert "validation mIoU" in succeeds("model", "train", *pair, "--val", *pair, *options, "-o", plain)
    assert "26 batch norms folded" in succeeds("model", "optimize", plain, "--data", pair[0], "-o", small)
    assert layer_count(load_model(small)) <= 0.85 * layer_count(load_model(plain))
    data = ["--data", pair[0], "--labels", pair[1]]
    succeeds("model", "quantize", small, "--method", "qat", "--epochs", 1, *data, "-o", int8)
    table = succeeds("model", "evaluate", plain, small, int8, *data)
    scores = [float(word) for word in re.search("mIoU(.*)", table)[1].split()]
    assert scores[0] == scores[1] > 85
    assert scores[2] > scores[0] - 1
    succeeds("segment", pair[0], "--model", int8, "-o", folder / "masks")
    assert json.loads((folder / "masks/classes.json").read_text()) == list(CLASSES)
    assert not list(folder.glob(".*checkpoint"))
    assert b"site-packages" not in plain.read_bytes()


def test_an_interrupted_run_resumes_to_the_same_weights(folder, tmp_path):
    data, recipe = [LabelledImages(folder / "images", folder / "labels", CLASSES)], Recipe((64, 64), 8, None, 3, 0)

    def interrupt(line):
        if line.startswith("Epoch 3"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_network(data, None, recipe, tmp_path / "a", interrupt)
    lines = []
    resumed, whole = (train_network(data, None, recipe, tmp_path / name, lines.append) for name in "ab")
    assert lines[0] == "Resuming after epoch 2."
    assert torch.equal(resumed.head.weight, whole.head.weight)
    with pytest.raises(InputError, match="other options or data"):
        train_network(data, None, Recipe((64, 64), 8, None, 4, 0), tmp_path / "a", print)


def test_a_backbone_is_loaded_by_its_names_and_another_network_is_refused(tmp_path):
    weights = {name: value for name, value in SegmentationNetwork(2).state_dict().items() if name.startswith("layer")}
    save_file(weights | {"fc.bias": torch.zeros(9)}, tmp_path / "resnet.safetensors")
    network = SegmentationNetwork(3)
    assert network.load_backbone(str(tmp_path / "resnet.safetensors")) == set(weights)
    assert torch.equal(network.layer3[1].conv2.weight, weights["layer3.1.conv2.weight"])
    with pytest.raises(InputError, match="--width 64"):
        SegmentationNetwork(3, 16).load_backbone(str(tmp_path / "resnet.safetensors"))


def test_the_module_that_qat_trains_is_the_network_that_is_written():
    model = prepared(optimize(segmenter(), [], "cpu", argmax=False).model)
    inputs = model.random_inputs()
    module = OnnxModule(model, min_max_ranges(model, lambda: [inputs]))
    rounded = module(torch.from_numpy(inputs["image"])).detach().numpy()
    module.rounds = False
    assert module(torch.from_numpy(inputs["image"])).detach().numpy() == pytest.approx(outputs_of(model)[0], abs=1e-4)
    assert np.abs(rounded - outputs_of(with_quantizers(*module.tuned()))[0]).mean() < 0.003 * rounded.std()


def test_qat_learns_ranges_that_were_too_tight(folder, tmp_path):
    model, data = prepared(segmenter()), LabelledImages(folder / "images", folder / "labels", "abcd")
    tight = {name: limit / 8 for name, limit in min_max_ranges(model, lambda: [model.random_inputs()]).items()}
    tuned, ranges = tune_for_int8(model, tight, ([data], None), 25, tmp_path / "a", print)
    assert ranges["image"] > 1.05 * tight["image"]
    pictures = [{"image": framing_of(model).tensor(rgb)} for rgb, _ in data]

    def divergence(quantized):
        found, wanted = (
            log_softmax(np.vstack([outputs_of(m, each)[0] for each in pictures]), 1) for m in (quantized, model)
        )
        return np.sum(np.exp(wanted) * (wanted - found))

    assert divergence(with_quantizers(tuned, ranges)) < 0.9 * divergence(with_quantizers(model, tight))


def test_qat_names_an_operator_that_it_cannot_train_through():
    model = prepared(segmenter())
    next(node for node in model.proto.graph.node if node.op_type == "Relu").op_type = "Softsign"
    with pytest.raises(BadModel, match="cannot train through Softsign"):
        OnnxModule(model, {})


def test_labels_that_are_missing_coloured_or_of_another_size_are_named(folder, tmp_path):
    Image.new("RGB", (90, 70)).save(tmp_path / "0.png")
    result = trundle("model", "evaluate", "district", "--data", folder / "images", "--labels", tmp_path)
    assert (result.returncode, "1.jpg has no label" in result.stderr) == (2, True)
    for label, cause in (
        (Image.new("RGB", (90, 70), "red"), "holds colours"),
        (Image.new("L", (9, 7)), "not the size"),
    ):
        label.save(tmp_path / "0.png")
        with pytest.raises(InputError, match=cause):
            LabelledImages(folder / "images/0.jpg", tmp_path, CLASSES)[0]
    palette = Image.new("P", (90, 70), 1)
    palette.putpalette([0, 0, 0, 200, 30, 30])
    palette.save(tmp_path / "0.png")
    assert (LabelledImages(folder / "images/0.jpg", tmp_path, CLASSES)[0][1] == 1).all()
