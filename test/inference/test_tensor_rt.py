"""The TensorRT back end without a GPU: against stand-ins, the real bindings' names, and TensorRT-RTX's builder."""

import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import cuda.bindings
import numpy as np
import pytest

from support import ROOT, fake_nvidia
from support.networks import network, operators, outputs_of, quantized, segmenter
from trundle.cli import doctor
from trundle.errors import BadModel, NoAccelerator
from trundle.inference import cpu_support
from trundle.inference.dispatch import open_session, place
from trundle.inference.model import Model, load_model, shipped_models
from trundle.inference.precision import as_half, without_quantizers
from trundle.inference.runner import Runner
from trundle.models.optimize import optimize
from trundle.models.profile import profile

VERSIONS = ("10.3.0", "11.5.0.63")


@pytest.fixture
def jetson(monkeypatch, tmp_path):
    def install(version="10.3.0", gpu="Orin", **options):
        driver = fake_nvidia.Driver(gpu)
        trt = fake_nvidia.tensorrt(version, driver, **options)
        monkeypatch.setattr(cuda.bindings, "driver", driver)
        monkeypatch.setitem(sys.modules, "tensorrt", trt)
        return trt, driver

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return install


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("device", ["gpu", "dla"])
def test_frames_go_through_pinned_buffers_and_closing_frees_everything(jetson, version, device):
    _, driver = jetson(version, dla_cores=2)
    model = segmenter()
    with Runner(model, device) as runner:
        for seed in range(2):
            inputs = model.random_inputs(seed)
            assert runner.run(inputs, seed)["scores"] == pytest.approx(outputs_of(model, inputs)[0], abs=0.03)
    assert driver.held == {}


def test_an_engine_is_reused_only_by_the_same_model_tensorrt_and_gpu(jetson, caplog, tmp_path):
    def reason(model, refusals=0, **machine):
        trt, _ = jetson(**machine)
        trt._refusals += [True] * refusals
        caplog.clear()
        open_session(model, "gpu").close()
        assert len(trt._builds) == len(caplog.messages)
        return caplog.text

    assert "there is none yet" in reason(segmenter())
    assert reason(segmenter()) == ""
    assert "there is none yet" in reason(segmenter("16,16"))
    assert "is for TensorRT 10.3.0, not 10.16.0" in reason(segmenter(), version="10.16.0")
    assert "is for GPU Orin, not Thor" in reason(segmenter(), version="10.16.0", gpu="Thor")
    for path in tmp_path.rglob("*.engine"):
        path.write_bytes(path.read_bytes()[:-9])
    assert "damaged" in reason(segmenter())
    assert "TensorRT refuses the cached one" in reason(segmenter(), refusals=1)
    assert next(tmp_path.rglob("10.3.0-Orin.timing")).read_bytes() == b"++++"


def test_dla_gets_int8_as_ranges_on_10_and_fp16_types_on_11(jetson):
    model = quantized(segmenter())
    for version in VERSIONS:
        trt, _ = jetson(version, dla_cores=1)
        open_session(model, "dla").close()
        network, config = trt._builds[0].network, trt._builds[0].config
        built = Model("built", network._proto)
        assert (config.default_device_type, built.is_quantized) == ("DLA", False)
        if version == "10.3.0":
            assert config._flags == {"GPU_FALLBACK", "FP16", "INT8"}
            assert len(network._ranges) == operators(model).count("QuantizeLinear")
        else:
            assert (config._flags, network._typed, "Cast" in operators(built)) == ({"GPU_FALLBACK"}, True, True)


def test_the_dispatcher_takes_the_fastest_and_frees_the_rest(jetson, monkeypatch):
    _, driver = jetson(dla_cores=1)
    for times_ms, best in (([1, 2, 3], "cpu"), ([2, 1, 3], "gpu"), ([3, 2, 1], "dla")):
        monkeypatch.setattr("trundle.inference.dispatch.latencies_ms", lambda *_, times_ms=times_ms: times_ms)
        placement = place(segmenter(), "auto")
        assert (placement.device, driver.held.get("contexts", 0)) == (best, best != "cpu")
        placement.session.close()


def test_a_fallback_is_said_aloud_and_a_named_processor_never_falls_back(jetson, caplog, monkeypatch):
    odd = network("net (float[1,4] x) => (float[1,4] y) { y = Hardmax(x) }")
    _, driver = jetson()
    assert place(odd, "auto").device == "cpu"
    assert "TensorRT refuses net: Hardmax 'odd': not supported. It falls back to the CPU." in caplog.text
    with pytest.raises(BadModel, match="Hardmax"):
        place(odd, "gpu")
    with pytest.raises(NoAccelerator, match="no DLA on this Orin"):
        place(odd, "dla")
    assert driver.held == {}
    jetson("8.6.2")
    with pytest.raises(NoAccelerator, match=r"older than 10\.3"):
        place(odd, "gpu")
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    assert place(odd, "auto").device == "cpu"
    assert "TensorRT is not installed. It falls back to the CPU." in caplog.text


def test_the_profile_finds_the_layers_in_tensorrts_kernels(jetson):
    jetson()
    found = profile(segmenter(), "gpu")
    assert [(kernel.operators, kernel.time_ms) for kernel in found.kernels[:2]] == [("Conv", 0.5), ("BN", 0.5)]


def test_doctor_fails_a_gpu_that_gives_other_results(jetson, monkeypatch):
    _, driver = jetson()
    assert [each.level for each in doctor._check_accelerator("gpu")] == ["ok"] * len(shipped_models())
    monkeypatch.setattr(driver, "cuMemcpyHtoDAsync", lambda *_: driver._ok())
    assert {each.level for each in doctor._check_accelerator("gpu")} == {"fatal"}


def public(thing):
    return {name: member for name, member in vars(thing).items() if not name.startswith("_")}


def argument_count(function):
    return len(inspect.signature(function).parameters) - 1 if inspect.isfunction(function) else None


def test_each_cuda_function_is_real():
    for name, function in public(fake_nvidia.Driver).items():
        real = getattr(fake_nvidia.real_driver, name)
        if name.startswith("cu"):
            assert real.__doc__.splitlines()[0].count(",") + 1 == argument_count(function), name


@pytest.mark.parametrize("version", VERSIONS)
def test_each_tensorrt_name_is_in_the_real_bindings(version, tmp_path):
    """They are imported against libraries that define their symbols and do nothing."""
    folder = ROOT / f".venv/tensorrt-{version[:2]}"
    listing = subprocess.check_output(["nm", "-Du", folder / "tensorrt_bindings/tensorrt.so"], text=True)
    symbols = [
        symbol for symbol in re.findall(r" U (\w+)$", listing, re.MULTILINE) if not symbol.startswith(("Py", "_Py"))
    ]
    (tmp_path / "empty.c").write_text("".join(f"int {symbol}(void) {{ return 0; }}\n" for symbol in symbols))
    for library in ("nvinfer", "nvonnxparser", "nvinfer_plugin"):
        subprocess.run(["gcc", "-shared", "empty.c", "-o", f"lib{library}.so.{version[:2]}"], cwd=tmp_path, check=True)
    script = """
import json, tensorrt_bindings as trt
kinds = {name: getattr(trt, name) for name in dir(trt) if name[0] != "_"}
print(json.dumps({name: {m: str(getattr(kind, m, kind).__doc__) for m in dir(kind)} for name, kind in kinds.items()}))
"""
    environment = os.environ | {"PYTHONPATH": str(folder), "LD_LIBRARY_PATH": str(tmp_path)}
    older_python = [ROOT / ".venv-ros/bin/python", "-S"]  # 10.3 has no build for ours.
    real, checked = json.loads(subprocess.check_output([*older_python, "-c", script], env=environment)), 0
    for name, kind in public(fake_nvidia.tensorrt(version, None)).items():
        assert name in real
        for member, function in public(kind).items() if name != "nptype" else ():
            assert member in real[name], f"{name}.{member}"
            if (count := argument_count(function)) is not None:
                overloads = [
                    re.findall(r"\w+: [^:]*?( = [^:]*?)?(?=, \w+:|$)", each) for each in signatures(member, real[name])
                ]
                assert any(defaults.count("") - 1 <= count < len(defaults) for defaults in overloads), (
                    f"{name}.{member}"
                )
                checked += 1
    assert checked > 20


def signatures(member, documentation):
    return [
        re.sub(r"<.*?>", "_", each.replace("::", "."))
        for each in re.findall(rf"{member}\((self.*)\) ->", documentation[member])
    ]


def build_with_rtx(tmp_path, models):
    """In a process of its own, through our own builder. Gives each engine's size, or why there is none."""
    script = """
import json, sys
from pathlib import Path
import tensorrt_rtx_bindings as trt
from trundle.errors import BadModel
from trundle.inference.engines import build_engine
from trundle.inference.model import load_model
def build(path):
    try:
        return len(build_engine(trt, load_model(path), "gpu", Path(path + ".timing")))
    except BadModel as error:
        return str(error)
print(json.dumps([build(path) for path in sys.argv[1:]]))
"""
    paths = [Path(tmp_path, f"{index}.onnx") for index in range(len(models))]
    for model, path in zip(models, paths, strict=True):
        model.save(path)
    environment = os.environ | {"PYTHONPATH": str(ROOT / ".venv/tensorrt-rtx")}
    return json.loads(subprocess.check_output([sys.executable, "-c", script, *paths], env=environment).splitlines()[-1])


def test_tensorrt_rtx_builds_every_shipped_model_and_each_form_that_we_make(tmp_path):
    shipped, small = [load_model(name) for name in shipped_models()], optimize(segmenter(), [], "cpu").model
    forms = [small, as_half(small), quantized(small), as_half(without_quantizers(shipped[0])[0])]
    refused = network("net (float[1,3,3] x) => (float[1] y) { y = Det(x) }")
    *sizes, refusal = build_with_rtx(tmp_path, [*shipped, *forms, refused])
    assert {model.name for model in shipped} >= {"district", "street"}
    assert all(isinstance(size, int) and size > 1000 for size in sizes), sizes
    assert "TensorRT refuses" in refusal
    assert "Det" in refusal


def test_stripping_the_quantizers_keeps_the_function():
    model = quantized(segmenter())
    stripped, ranges = without_quantizers(model)
    assert outputs_of(stripped)[0] == pytest.approx(outputs_of(segmenter())[0], abs=0.1)
    assert ranges["image"] == pytest.approx(max(np.abs(model.random_inputs(k)["image"]).max() for k in range(3)))


def test_with_cores_offline_an_old_onnx_runtime_is_named_and_never_loaded(jetson, monkeypatch, tmp_path):
    jetson()
    for name, cores in (("online", "0-3"), ("present", "0-5")):
        (tmp_path / name).write_text(f"{cores}\n")
    monkeypatch.setattr(cpu_support, "_CPUS", tmp_path)
    monkeypatch.setattr(cpu_support.platform, "machine", lambda: "aarch64")
    monkeypatch.setattr(cpu_support, "version", lambda _: "1.23.2")
    monkeypatch.setitem(sys.modules, "trundle.inference.onnx_runtime", None)
    (placement := place(segmenter(), "auto")).session.close()
    assert placement.device == "gpu"
    (finding,) = doctor._check_runtimes()
    assert (finding.level, "only cores 0-3 of 0-5 are online" in finding.text) == ("mend", True)


def test_doctor_says_why_an_installed_tensorrt_does_not_load(monkeypatch, tmp_path):
    (tmp_path / "tensorrt.py").write_text("raise ImportError('libnvdla_compiler.so: cannot open shared object file')")
    monkeypatch.syspath_prepend(tmp_path)
    finding = doctor._check_runtimes()[0]
    assert (finding.subject, finding.level, "libnvdla_compiler.so" in finding.text) == ("GPU", "mend", True)
