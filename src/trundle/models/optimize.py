"""Rewrites that make a network faster and leave its results as they were."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir
import onnx_ir.passes.common as passes
from onnxscript import optimizer

from trundle.arrays import Tensor
from trundle.errors import BadModel, JobFailed
from trundle.inference.dispatch import kernel_times, open_session
from trundle.inference.graphs import add_constant, add_node, input_of, made_by, shape_of, varying_nodes
from trundle.inference.model import Model, with_metadata
from trundle.inference.session import Device, latencies_ms, run_once
from trundle.models.folding import fold_batch_norms
from trundle.perception.segmentation import MASK, SCORE_MEAN, UNKNOWN, Labelling, class_axis, mask_of, picture_shape

CHANNEL_FIRST, CHANNEL_LAST = "channel-first", "channel-last"
_TRANSPOSE = "to_channel_last"
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Optimized:
    model: Model
    folded: int
    layout: str | None
    """That of the argmax, if one was added."""
    layout_ms: dict[str, float]
    transpose_note: str
    ties: int
    """Pixels whose class changed, all of them between scores that are equal to within rounding."""


def layer_count(model: Model) -> int:
    return len(varying_nodes(model.editable().graph))


def optimize(
    model: Model, samples: Iterable[Mapping[str, Tensor]], device: Device, argmax: bool | None = None
) -> Optimized:
    """Adds an argmax if asked, or by default if the classes are named: a detector's head looks just like scores.

    Raises if the result for any sample changes.
    """
    open_session(model, "cpu").close()  # A broken model is named by the runtime, not by the rewriter.
    edited = model.editable()
    optimizer.inline(edited)
    if not model.is_quantized:
        optimizer.fold_constants(edited, onnx_shape_inference=True)
    passes.IdentityEliminationPass()(edited)
    folded = fold_batch_norms(edited.graph)
    plain = model.rewritten(edited)
    labelling = Labelling.of(plain)
    if not (bool(labelling.classes) if argmax is None else argmax) or not (axis := _class_axis(plain, labelling)):
        return Optimized(plain, folded, None, {}, "", _changed_ties(model, plain, samples, 1))
    plain = plain if axis == 1 else _classes_first(plain)
    classes = shape_of(plain.editable().graph.outputs[0])[1]
    if len(labelling.classes) not in (0, classes):
        raise BadModel(
            f"{model.name} scores {classes} classes, but {len(labelling.classes)} are named. Mend the names."
        )
    named = labelling.model_copy(update={"classes": labelling.classes or tuple(map(str, range(classes)))})
    layouts, note = _layouts(with_metadata(plain, named.metadata()), classes, device)
    with ExitStack() as sessions:
        opened = [sessions.enter_context(closing(open_session(each, device))) for each in layouts.values()]
        for session in opened:
            run_once(session, model.random_inputs())
        times_ms = dict(zip(layouts, latencies_ms(*opened, runs=21), strict=True))
    best = min(times_ms, key=times_ms.__getitem__)
    return Optimized(layouts[best], folded, best, times_ms, note, _changed_ties(model, layouts[best], samples, axis))


def _class_axis(model: Model, labelling: Labelling) -> int | None:
    """None unless it takes a picture and gives scores."""
    scores, picture = model.editable().graph.outputs[0], picture_shape(model)
    if picture is None or scores.dtype != ir.DataType.FLOAT:
        return None
    return class_axis(shape_of(scores), picture[0], picture[1], len(labelling.classes))


def _classes_first(model: Model) -> Model:
    graph = (edited := model.editable()).graph
    batch, height, width, classes = shape_of(graph.outputs[0])
    graph.outputs[0] = scores = add_node(graph, "Transpose", "classes_first", graph.outputs[0], perm=[0, 3, 1, 2])
    scores.dtype, scores.shape = ir.DataType.FLOAT, ir.Shape([batch, classes, height, width])
    return model.rewritten(edited)


def _layouts(model: Model, classes: int, device: Device) -> tuple[dict[str, Model], str]:
    layouts = {CHANNEL_FIRST: _with_argmax(model, CHANNEL_FIRST, False)}
    for pinned in (False, True):
        candidate = _with_argmax(model, CHANNEL_LAST, pinned)
        # A runtime may also do the transpose as part of a layout change of its own, under another name.
        if any(
            _TRANSPOSE in kernel.description or (kernel.operator == "ArgMax" and kernel.input_shape[-1:] == (classes,))
            for kernel in kernel_times(candidate, device, 1)
        ):
            note = "The runtime drops a bare transpose, so a reshape pins it." if pinned else "The transpose is kept."
            return layouts | {CHANNEL_LAST: candidate}, note
    return layouts, "The runtime optimizes the transpose away, so there is only one layout."


def _with_argmax(model: Model, layout: str, pinned: bool) -> Model:
    edited = model.editable()
    graph, scores = edited.graph, edited.graph.outputs[0]
    _, classes, height, width = shape_of(scores)
    if layout == CHANNEL_FIRST:
        mask = add_node(graph, "ArgMax", MASK, scores, axis=1, keepdims=0)
    else:
        last = add_node(graph, "Transpose", _TRANSPOSE, scores, perm=[0, 2, 3, 1])
        if pinned:
            last = add_node(
                graph, "Reshape", "pixels", last, add_constant(graph, "pixels.shape", [height * width, classes])
            )
        mask = add_node(graph, "ArgMax", "pixel_ids" if pinned else MASK, last, axis=3 - 2 * pinned, keepdims=0)
        if pinned:
            mask = add_node(graph, "Reshape", MASK, mask, add_constant(graph, "mask.shape", [1, height, width]))
    coarse = input_of(resize) if (resize := made_by(scores, "Resize")) else scores
    if graph.opset_imports[""] >= 18:
        mean = add_node(graph, "ReduceMean", SCORE_MEAN, coarse, add_constant(graph, "class_axis", [1]))
    else:
        mean = add_node(graph, "ReduceMean", SCORE_MEAN, coarse, axes=[1])
    mask.dtype, mask.shape = ir.DataType.INT64, ir.Shape([1, height, width])
    mean.dtype, mean.shape = ir.DataType.FLOAT, ir.Shape([1, 1, *shape_of(coarse)[2:]])
    graph.outputs[:1] = [mask, mean]
    return model.rewritten(edited)


def _changed_ties(before: Model, after: Model, samples: Iterable[Mapping[str, Tensor]], axis: int) -> int:
    ties = 0
    with closing(open_session(before, "cpu")) as old_session, closing(open_session(after, "cpu")) as new_session:
        for sample in samples:
            old, new = run_once(old_session, sample), run_once(new_session, sample)
            for name, wanted in old.items():
                slack = _TOLERANCE * float(np.abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=1e-6))
                if name in new:
                    same = np.allclose(new[name], wanted, 0, slack * (wanted.dtype.kind == "f"), equal_nan=True)
                else:
                    old_mask, new_mask = mask_of(old, axis), mask_of(new)
                    wanted = np.moveaxis(wanted, axis, 1)
                    rows, columns = np.nonzero((old_mask != new_mask) & (new_mask != UNKNOWN))
                    lost = wanted[0, :, rows, columns].max(axis=1) - wanted[0, new_mask[rows, columns], rows, columns]
                    ties, same = ties + len(rows), bool((lost <= slack).all())
                if not same:
                    raise JobFailed(f"Optimizing {before.name} changed its output '{name}', so nothing was written.")
    return ties
