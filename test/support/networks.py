"""Small ONNX networks with random weights."""

import numpy as np
import onnx
from onnx import parser

from trundle.inference.dispatch import open_session
from trundle.inference.model import Model, with_metadata
from trundle.inference.session import run_once
from trundle.perception.segmentation import Labelling


def network(text, opset=17, seed=0, **weights):
    """From ONNX's text syntax. A weight is an array, or a shape to fill; those named v... are positive."""
    rng, proto = np.random.default_rng(seed), parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]>{text}')
    for name, values in weights.items():
        if isinstance(values, tuple):
            values = rng.normal(0, np.prod(values[1:]) ** -0.5, values).astype(np.float32)
        proto.graph.initializer.append(
            onnx.numpy_helper.from_array(np.abs(values) + 0.2 if name[0] == "v" else values, name)
        )
    for index, node in enumerate(proto.graph.node):
        node.name = f"{node.op_type}{index}"
    return Model("net", proto)


def taking(model, pixels="imagenet", classes=()):
    return with_metadata(model, Labelling.stated(classes, pixels).metadata())


def norm(suffix, channels):
    return {f"{name}{suffix}": (channels,) for name in "gbmv"}


def segmenter(size="32,48", opset=17):
    """With a residual block, a pooled branch, and batch norm after one convolution and after a sum of two."""
    model = network(
        f"""net (float[1,3,{size}] image) => (float[1,4,{size}] scores) {{
            c1 = Conv<pads=[1,1,1,1], strides=[2,2]>(image, w1)
            n1 = BatchNormalization(c1, g1, b1, m1, v1)
            r1 = Relu(n1)
            c2 = Conv<pads=[1,1,1,1]>(r1, w2, bias2)
            s2 = Add(c2, r1)
            r2 = Relu(s2)
            p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r2)
            u = Resize<mode="nearest", nearest_mode="floor", coordinate_transformation_mode="asymmetric">(p, , twice)
            ca = Conv(u, wa, biasa)
            cb = Conv<pads=[1,1,1,1]>(r2, wb)
            s3 = Add(ca, cb)
            n3 = BatchNormalization(s3, g3, b3, m3, v3)
            r3 = Relu(n3)
            coarse = Conv(r3, w4)
            scores = Resize<mode="linear">(coarse, , twice)
        }}""",
        opset,
        w1=(16, 3, 3, 3),
        w2=(16, 16, 3, 3),
        bias2=(16,),
        wa=(16, 16, 1, 1),
        biasa=(16,),
        wb=(16, 16, 3, 3),
        w4=(4, 16, 1, 1),
        twice=np.array([1, 1, 2, 2], np.float32),
        **norm(1, 16),
        **norm(3, 16),
    )
    return taking(model)


def quantized(model):
    from trundle.models.quantize import prepared, with_quantizers
    from trundle.models.ranges import min_max_ranges

    model = prepared(model)
    return with_quantizers(model, min_max_ranges(model, lambda: map(model.random_inputs, range(3))))


def outputs_of(model, inputs=None):
    return list(run_once(open_session(model, "cpu"), inputs or model.random_inputs()).values())


def operators(model):
    return [node.op_type for node in model.proto.graph.node]
