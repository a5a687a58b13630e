import threading

import numpy as np
import onnx
import onnxruntime
import pytest

from support.networks import network, outputs_of, quantized, segmenter
from trundle.errors import BadModel, InputError, JobFailed, StaleResult
from trundle.inference import stages
from trundle.inference.dispatch import kernel_times
from trundle.inference.model import load_model
from trundle.inference.runner import Runner

DOUBLER = network("net (float[1,2] x) => (float[1,2] y) { y = Add(x, x) }")


def frame(value):
    return {"x": np.full((1, 2), value, np.float32)}


class Gate:
    """Holds each run of a session until it is let through."""

    def __init__(self, session):
        self.entered, self._open, run = threading.Semaphore(0), threading.Semaphore(0), session.run
        session.run = lambda: (self.entered.release(), self._open.acquire(timeout=20), run())

    def let_through(self, count=1):
        self._open.release(count)


def test_submit_does_not_block_and_the_newest_frame_replaces_the_waiting_one():
    with Runner(DOUBLER, "cpu") as runner:
        gate, inputs = Gate(runner.placement.session), frame(1)
        runner.submit(inputs, "first")
        assert gate.entered.acquire(timeout=20)
        for value in (2, 3, 4):
            inputs["x"][:] = value
            runner.submit(inputs, value)
        inputs["x"][:] = 99
        assert (runner.poll(), runner.dropped) == (None, 2)
        with pytest.raises(JobFailed, match="no result within"):
            runner.wait(0.01)
        gate.let_through()
        assert gate.entered.acquire(timeout=20)
        first = runner.poll()
        gate.let_through()
        assert (first.tag, first["y"][0, 0]) == ("first", 2)
        last = runner.wait()
        assert (last.tag, last["y"][0, 0], runner.dropped, runner.poll()) == (4, 8, 2, None)


def test_a_result_is_borrowed_until_the_next_run_and_a_copy_lasts():
    with Runner(DOUBLER, "cpu") as runner:
        borrowed = runner.run(frame(1), None)
        owned = borrowed.owned()
        with pytest.raises(ValueError, match="read-only"):
            borrowed["y"][:] = 0
        buffers = {runner.run(frame(value), None)["y"].ctypes.data for value in range(9)}
        with pytest.raises(StaleResult):
            borrowed["y"]
        last = runner.run(frame(5), None)
    assert (owned["y"][0, 0], len(buffers)) == (2, 2)
    with pytest.raises(StaleResult):
        last.owned()


def test_closing_ends_the_thread_and_later_use_is_named():
    before, runner = threading.active_count(), Runner(DOUBLER, "cpu")
    with pytest.raises(InputError, match="No frame has been submitted"):
        runner.wait()
    runner.submit(frame(1), None)
    runner.close()
    runner.close()
    assert threading.active_count() == before
    with pytest.raises(InputError, match="closed"):
        runner.submit(frame(1), None)


def test_a_failed_frame_is_raised_to_the_caller_and_the_next_one_runs():
    lookup = network("net (int64[1] k) => (float[1] y) { y = Gather(table, k) }", table=(4,))
    with Runner(lookup, "cpu") as runner:
        with pytest.raises(BadModel, match="Gather"):
            runner.run({"k": np.array([7])}, None)
        assert runner.run({"k": np.array([1])}, "next").tag == "next"


def test_a_bad_path_file_shape_or_operator_is_named(tmp_path):
    with pytest.raises(BadModel, match=r"no model 'stret'\. Did you mean 'street'"):
        load_model("stret")
    for content in (b"", b"version https://git-lfs", DOUBLER.content[:-9]):
        (tmp_path / "a.onnx").write_bytes(content)
        with pytest.raises(BadModel, match=r"a\.onnx is not a usable ONNX model"):
            load_model(tmp_path / "a.onnx")
    with Runner(DOUBLER, "cpu") as runner:
        with pytest.raises(BadModel, match=r"'x' of net should be float32 \[1, 2\], not float32 \[2\]"):
            runner.submit({"x": np.zeros(2, np.float32)}, None)
        with pytest.raises(BadModel, match=r"takes the inputs \['x'\]"):
            runner.submit({"z": np.zeros((1, 2), np.float32)}, None)
    custom = network("net (float[1,2] x) => (float[1,2] y) { y = acme.Frobnicate(x) }")
    custom.proto.opset_import.append(onnx.helper.make_opsetid("acme", 1))
    with pytest.raises(BadModel, match="Frobnicate"):
        Runner(custom, "cpu")


def test_an_open_batch_is_one_and_an_open_size_must_be_given(tmp_path):
    network("net (float[N,3,H,W] x) => (float[N,3,H,W] y) { y = Relu(x) }").save(tmp_path / "a.onnx")
    assert outputs_of(load_model(tmp_path / "a.onnx", (6, 4)))[0].shape == (1, 3, 4, 6)
    with pytest.raises(BadModel, match=r"no fixed shape: \[1, 3, H, W\]"):
        Runner(load_model(tmp_path / "a.onnx"), "cpu")


@pytest.fixture
def a_millisecond_a_convolution(monkeypatch):
    def opened(model, device):
        session = open_session(model, device)
        session.cost_ms = sum(node.op_type == "Conv" for node in model.proto.graph.node)
        return session

    open_session = stages.open_session
    monkeypatch.setattr(stages, "open_session", opened)
    monkeypatch.setattr("trundle.inference.dispatch.open_session", opened)
    for module in ("stages", "runner"):
        monkeypatch.setattr(f"trundle.inference.{module}.latencies_ms", lambda *each, runs=0: [s.cost_ms for s in each])


@pytest.mark.usefixtures("a_millisecond_a_convolution")
@pytest.mark.parametrize("make", [segmenter, lambda: quantized(segmenter()), lambda: load_model("district")])
def test_a_spread_network_runs_a_stage_a_cycle_and_gives_the_same_output(make):
    model = make()
    budget_ms = 2 if model.name == "net" else 9
    with Runner(model, "cpu", budget_ms) as runner:
        assert runner.cycles_per_frame >= 3
        assert max(stage.session.cost_ms for stage in runner._stages) <= budget_ms
        gates = [Gate(stage.session) for stage in runner._stages]
        runner.submit(model.random_inputs(), None)
        for gate, following in zip(gates, [*gates[1:], None], strict=True):
            assert gate.entered.acquire(timeout=20)
            gate.let_through()
            if following:
                assert not following.entered.acquire(timeout=0.05)
                assert runner.poll() is None
                runner.next_cycle()
        found = list(runner.wait().values())
        for values, wanted in zip(found, outputs_of(model), strict=True):
            assert np.allclose(values, wanted, 0, 0 if model.is_quantized else 1e-5)


@pytest.mark.usefixtures("a_millisecond_a_convolution")
def test_a_budget_that_one_layer_exceeds_is_refused():
    with pytest.raises(BadModel, match=r"cannot be spread at 0.5 ms a cycle: the part from 'Conv"):
        Runner(segmenter(), "cpu", 0.5)


def test_int8_runs_as_integers_and_gives_what_the_file_says():
    model, options = quantized(segmenter()), onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    literal = onnxruntime.InferenceSession(model.content, options).run(None, model.random_inputs())[0]
    assert np.abs(outputs_of(model)[0] - literal).mean() < 0.002 * literal.std()
    assert [kernel.operator for kernel in kernel_times(model, "cpu", 1)].count("QLinearConv") == 4
