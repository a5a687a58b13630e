import numpy as np
import pytest

from support.networks import network, segmenter
from trundle.inference.model import load_model, shipped_models
from trundle.models.labelled import IGNORED, Confusion, LabelledImages
from trundle.models.optimize import optimize
from trundle.models.power import energy_per_run_mj, power_w
from trundle.models.profile import profile
from trundle.report.profile_page import write_profile_page


def test_iou_ignores_what_is_unlabelled_and_counts_unknown_as_a_miss(tmp_path):
    (tmp_path / "0.png").touch()
    confusion = Confusion(LabelledImages(tmp_path, tmp_path, "abc"))
    confusion.add(np.uint8([0, 0, 0, 1, 1, IGNORED]), np.uint8([0, 0, 1, 1, 255, 0]))
    assert confusion.iou_percent() == pytest.approx([200 / 3, 100 / 3, np.nan], nan_ok=True)
    assert confusion.mean_iou_percent() == pytest.approx(50)


def test_the_profile_places_every_layer_in_one_kernel_and_shows_what_fused(tmp_path):
    model = optimize(segmenter(), [], "cpu", argmax=False).model
    model.proto.graph.node[0].name = "<script>"
    found = profile(model, "cpu")
    assert sorted(layer.name for kernel in found.kernels for layer in kernel.layers) == sorted(
        e.name for e in found.layers
    )
    assert next(kernel for kernel in found.kernels if kernel.title == "<script>").operators == "Conv + Relu"
    assert found.multiply_adds == 16 * 24 * 16 * (27 + 144 + 16 + 144 + 4)
    write_profile_page(tmp_path / "a.html", [found, profile(segmenter(), "cpu")], [])
    page = (tmp_path / "a.html").read_text()
    assert (page.count("<svg"), "<script>" in page, "&lt;script&gt;" in page) == (2, False, True)


def test_dla_limits_and_hand_overs():
    model = network(
        """net (float[1,4,18,18] x) => (float[1,4,3,3] y) {
            a = Conv(x, w) b = HardSwish(a) c = Conv(b, w) d = MaxPool<kernel_shape=[9,9], strides=[9,9]>(c)
            y = Resize(d, , odd) }""",
        w=(4, 4, 1, 1),
        odd=np.array([1, 1, 1.5, 1.5], np.float32),
    )
    found = profile(model, "cpu")
    reasons = ["", "DLA has no HardSwish", "", "its window is over 8", "its scale is not whole"]
    assert ([layer.not_on_dla for layer in found.layers], found.hand_overs) == (reasons, 3)


@pytest.mark.parametrize("name", ["street", "district"])
def test_shipped_models_are_small_int8_and_leave_dla_only_for_their_argmax(name):
    model = load_model(name)
    found = profile(model, "cpu")
    assert (model.is_quantized, shipped_models()[name].stat().st_size <= 5e6, found.hand_overs) == (True, True, 1)
    assert {e.operator for e in found.layers if e.not_on_dla} <= {"ArgMax", "ReduceMean", "Reshape", "Transpose"}


@pytest.mark.parametrize(
    ("rails", "watts"),
    [(["VDD_IN", "VDD_CPU_GPU_CV", "VDD_SOC"], 5.0), (["VDD_GPU_SOC", "VDD_CPU_CV", "VDDQ_VDD2_1V8AO"], 15.0)],
)
def test_power_counts_each_rail_once(tmp_path, rails, watts):
    assert energy_per_run_mj(lambda: None, monitors=tmp_path) is None
    (folder := tmp_path / "1-0040/hwmon/hwmon1").mkdir(parents=True)
    for k, rail in enumerate(rails, 1):
        for name, text in ((f"in{k}_label", rail), (f"in{k}_input", 5000), (f"curr{k}_input", 1000 * k)):
            (folder / name).write_text(f"{text}\n")
    assert power_w(tmp_path) == watts

    def run():
        (tmp_path / "new").write_text("3000\n")
        (tmp_path / "new").replace(folder / "curr1_input")

    assert energy_per_run_mj(run, 0.1, tmp_path) > 0
