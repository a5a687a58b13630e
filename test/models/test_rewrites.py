import numpy as np
import onnx
import pytest

from support import succeeds
from support.networks import network, norm, operators, outputs_of, quantized, segmenter, taking
from trundle.errors import BadModel, JobFailed
from trundle.inference.dispatch import kernel_times, open_session
from trundle.inference.model import load_model
from trundle.inference.precision import as_half
from trundle.inference.session import run_once
from trundle.models import optimize as rewriter
from trundle.models.optimize import CHANNEL_FIRST, CHANNEL_LAST, optimize
from trundle.models.quantize import prepared, with_quantizers
from trundle.models.ranges import histogram_ranges, min_max_ranges
from trundle.perception.segmentation import UNKNOWN, mask_of

NORM = "y = BatchNormalization(s, g1, b1, m1, v1)"
FOLDS = {
    "one convolution": ("s = Conv(x, w, bias)", True),
    "a sum, with shared weights": ("a = Conv(x, w, bias) r = Relu(x) b = Conv(r, w) s = Add(a, b)", True),
    "a sum of three": ("a = Conv(x, w) b = Conv(x, w2) c = Conv(x, w2, bias) ab = Add(a, b) s = Add(c, ab)", True),
    "grouped and transposed": ("s = ConvTranspose<group=2>(x, half)", True),
    "a residual": ("a = Conv(x, w) s = Add(a, x)", False),
    "a branch that is read elsewhere": ("a = Conv(x, w) b = Conv(a, w2) s = Add(a, b)", False),
    "a branch that is broadcast": ("a = Conv(x, w) b = Conv(x, one) s = Add(a, b)", False),
    "a branch added to itself": ("a = Conv(x, w) s = Add(a, a)", False),
}


@pytest.mark.parametrize(("body", "folds"), FOLDS.values(), ids=FOLDS)
def test_batch_norm_is_folded_wherever_that_is_exact(body, folds):
    weights = {"w": (4, 4, 1, 1), "w2": (4, 4, 1, 1), "half": (4, 2, 1, 1), "one": (1, 4, 1, 1), "bias": (4,)}
    model = network(f"net (float[1,4,5,5] x) => (float[1,4,5,5] y) {{ {body} {NORM} }}", **weights, **norm(1, 4))
    result = optimize(model, [], "cpu").model
    assert ("BatchNormalization" not in operators(result), result.proto.graph.output[0].name) == (folds, "y")
    assert outputs_of(result)[0] == pytest.approx(outputs_of(model)[0], abs=1e-4)


@pytest.mark.parametrize("opset", [13, 18])
@pytest.mark.parametrize(("times_ms", "layout"), [([1, 2], CHANNEL_FIRST), ([2, 1], CHANNEL_LAST)])
def test_the_faster_layout_is_kept_and_gives_the_same_mask(monkeypatch, opset, times_ms, layout):
    monkeypatch.setattr(rewriter, "latencies_ms", lambda *_, runs: times_ms)
    model = segmenter(opset=opset)
    result = optimize(model, [model.random_inputs()], "cpu", True)
    onnx.checker.check_model(result.model.proto, full_check=True)
    assert (result.layout, result.folded, result.model.metadata["classes"]) == (layout, 2, '["0", "1", "2", "3"]')
    assert (outputs_of(result.model)[0] == outputs_of(model)[0].argmax(axis=1)).all()
    argmax = next(kernel for kernel in kernel_times(result.model, "cpu", 1) if kernel.operator == "ArgMax")
    assert (argmax.input_shape[-1] == 4) == (layout == CHANNEL_LAST), "as the runtime really runs it"


def test_a_rewrite_that_changes_the_results_is_refused(monkeypatch):
    monkeypatch.setattr("trundle.models.folding._rescale", lambda *_: None)
    for argmax in (True, False):
        with pytest.raises(JobFailed, match="changed its output 'scores'"):
            optimize(segmenter(), [segmenter().random_inputs()], "cpu", argmax)


def test_nan_scores_are_unknown_with_and_without_the_argmax():
    model = network(
        """net (float[1,3,8,8] x) => (float[1,3,16,16] y) { s = Sqrt(x) y = Resize<mode="linear">(s, , twice) }""",
        twice=np.array([1, 1, 2, 2], np.float32),
    )
    inputs = {"x": np.ones((1, 3, 8, 8), np.float32) * np.float32([1, 3, 2])[:, None, None]}
    inputs["x"][0, 2, 3, 3] = -1
    masks = [
        mask_of(run_once(open_session(each, "cpu"), inputs)) for each in (model, optimize(model, [], "cpu", True).model)
    ]
    assert (masks[0] == masks[1]).all()
    assert dict(zip(*np.unique(masks[0], return_counts=True), strict=True)) == {1: 240, UNKNOWN: 16}


def test_int8_is_symmetric_with_float_biases_and_close_to_float():
    model = quantized(segmenter())
    onnx.checker.check_model(model.proto, full_check=True)
    tensors = {each.name: onnx.numpy_helper.to_array(each) for each in model.proto.graph.initializer}
    for node in model.proto.graph.node:
        if node.op_type.endswith("uantizeLinear"):
            assert (tensors[node.input[2]].dtype, tensors[node.input[2]].any()) == (np.int8, False)
        if node.op_type == "Conv":
            assert [name in tensors for name in node.input] == [False, False, True][: len(node.input)]
    wanted = outputs_of(segmenter())[0]
    assert 0 < np.abs(outputs_of(model)[0] - wanted).mean() < 0.04 * wanted.std()
    assert 0 < np.abs(outputs_of(as_half(segmenter()))[0] - wanted).mean() < 0.003 * wanted.std()
    for again in (model, as_half(segmenter())):
        with pytest.raises(BadModel, match="quantized already"):
            prepared(again)


def test_a_histogram_clips_an_outlier_that_min_max_pays_for():
    text = "net (float[64,512] x) => (float[64,8] y) { h = Gemm<transB=1>(x, w1) r = Relu(h) y = MatMul(r, w2) }"
    model = prepared(network(text, 11, w1=(32, 512), w2=(32, 8)))
    samples = [model.random_inputs(seed) for seed in range(60)]
    samples[0]["x"][0, 0] = 100
    errors = [
        np.abs(
            outputs_of(with_quantizers(model, find(model, lambda: samples)), samples[1])[0]
            - outputs_of(model, samples[1])[0]
        ).mean()
        for find in (min_max_ranges, histogram_ranges)
    ]
    assert errors[1] < 0.5 * errors[0]


def test_an_argmax_is_only_for_a_model_whose_classes_are_named_in_either_layout():
    head = network("net (float[1,3,48,80] x) => (float[1,8,48,80] y) { y = Conv(x, w) }", w=(8, 3, 1, 1))
    assert "ArgMax" not in operators(optimize(head, [], "cpu").model)
    last = network("net (float[1,6,10,3] x) => (float[1,6,10,4] y) { y = MatMul(x, w) }", w=(3, 4))
    result = optimize(taking(last, classes=tuple("abcd")), [last.random_inputs()], "cpu").model
    assert (outputs_of(result)[0] == outputs_of(last)[0].argmax(axis=3)).all()


def test_a_silu_network_runs_in_integers_and_the_layer_that_hurts_is_named_and_left_in_float(tmp_path):
    body = " ".join(f"c{k} = Conv(a{k}, w{k}) s{k} = Sigmoid(c{k}) a{k + 1} = Mul(c{k}, s{k})" for k in range(3))
    weights = {f"w{k}": np.random.default_rng(k).normal(0, 0.4, (8, 8, 1, 1)).astype("f4") for k in range(4)}
    weights["w1"][:, 0], weights["w0"][0] = 90.0, 0.0  # Huge weights on a dead channel coarsen the others.
    model = network(f"net (float[1,8,9,9] a0) => (float[1,8,9,9] y) {{ {body} y = Conv(a3, w3) }}", **weights)
    assert sum(each.operator == "QLinearConv" for each in kernel_times(quantized(model), "cpu", 1)) == 3
    model.save(tmp_path / "silu.onnx")
    np.savez(tmp_path / "in.npz", a0=[model.random_inputs(seed)["a0"] for seed in range(8)])
    command = "model", "quantize", tmp_path / "silu.onnx", "--data", tmp_path / "in.npz", "-o", tmp_path / "out.onnx"
    lines = succeeds(*command, "--keep-float", 1).splitlines()
    assert (lines[1].split()[0], "left in float" in lines[1], "Error against float: y " in lines[-2]) == (
        "Conv3",
        True,
        True,
    )
    wanted = outputs_of(model)[0]
    errors = [
        np.abs(outputs_of(each)[0] - wanted).mean() for each in (load_model(tmp_path / "out.onnx"), quantized(model))
    ]
    assert errors[0] < 0.3 * errors[1]
