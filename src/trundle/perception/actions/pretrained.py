"""Other people's networks. They are not shipped: each is fetched from its makers on first use, and kept as ONNX."""

from collections.abc import Callable
from typing import Any
from zipfile import ZipFile

import numpy as np
import onnx_ir as ir
from safetensors.numpy import load_file

from trundle.files.cache import cache_entry
from trundle.files.fetch import Download
from trundle.inference.from_tflite import from_tflite
from trundle.inference.graphs import add_constant, add_node
from trundle.inference.model import Model, load_model

CROP_SIZE = 224
MEDIAPIPE = Download(
    "mediapipe-0.10.21.whl",
    "https://files.pythonhosted.org/packages/ad/83/56f760fecdc60de84c529d6c05c9dfc7d972617c6632bd254d5e021e5b16/"
    "mediapipe-0.10.21-cp311-cp311-manylinux_2_28_x86_64.whl",
    "05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3",
    35_622_638,
)
"""Google's own release, Apache-2.0. Only two data files are read from it, and nothing is installed or run."""
RESNET18 = Download(
    "resnet18.a1_in1k.safetensors",
    "https://huggingface.co/timm/resnet18.a1_in1k/resolve/491b427b45c94c7fb0e78b5474cc919aff584bbf/model.safetensors",
    "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    46_807_446,
)


def person_detector() -> Model:
    return _cached("blazepose-detector", lambda: _blazepose("pose_detection/pose_detection", "Identity_1"))


def landmark_model() -> Model:
    return _cached(
        "blazepose-landmarks", lambda: _blazepose("pose_landmark/pose_landmark_full", "Identity_1", "Identity_3")
    )


def image_encoder() -> Model:
    return _cached("resnet18-features", _resnet18)


def _cached(name: str, make: Callable[[], Model]) -> Model:
    with cache_entry("models", f"{name}.onnx") as path:
        if not path.exists():
            make().save(path)
        return load_model(path)


def _blazepose(member: str, *outputs: str) -> Model:
    with ZipFile(MEDIAPIPE.fetch()) as wheel:
        return from_tflite(member, wheel.read(f"mediapipe/modules/{member}.tflite"), ["Identity", *outputs])


def _resnet18() -> Model:
    """Up to its pooled features, built from the weights so that no PyTorch is needed."""
    weights = load_file(RESNET18.fetch())
    image = ir.Value(name="image", shape=ir.Shape([1, 3, CROP_SIZE, CROP_SIZE]), type=ir.TensorType(ir.DataType.FLOAT))
    graph = ir.Graph([image], [], nodes=[], opset_imports={"": 17}, name="resnet18")

    def node(operator: str, *inputs: ir.Value, **attributes: Any) -> ir.Value:
        return add_node(graph, operator, f"{operator}_{len(graph)}", *inputs, **attributes)

    def convolve(value: ir.Value, convolution: str, norm: str, stride: int) -> ir.Value:
        kernels = weights[f"{convolution}.weight"]
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        folded = kernels * gain[:, None, None, None], weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
        constants = (add_constant(graph, convolution, each) for each in folded)
        return node("Conv", value, *constants, strides=[stride] * 2, pads=[kernels.shape[2] // 2] * 4)

    value = node(
        "MaxPool", node("Relu", convolve(image, "conv1", "bn1", 2)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4
    )
    for block in (f"layer{stage}.{index}" for stage in range(1, 5) for index in range(2)):
        stride = 2 if f"{block}.downsample.0.weight" in weights else 1
        change = node("Relu", convolve(value, f"{block}.conv1", f"{block}.bn1", stride))
        skip = convolve(value, f"{block}.downsample.0", f"{block}.downsample.1", 2) if stride == 2 else value
        value = node("Relu", node("Add", convolve(change, f"{block}.conv2", f"{block}.bn2", 1), skip))
    features = node("AveragePool", value, kernel_shape=[CROP_SIZE // 32] * 2)  # DLA has no global pooling.
    features.dtype, features.shape = ir.DataType.FLOAT, ir.Shape([1, 512, 1, 1])
    graph.outputs.append(features)
    edited = ir.Model(graph, ir_version=8)
    return Model("resnet18", ir.to_proto(edited)).rewritten(edited)
