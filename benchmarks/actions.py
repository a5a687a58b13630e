"""The time for one new frame of one person, over a whole window and streaming; and ternary layers beside float."""

from contextlib import closing
from timeit import repeat

import numpy as np

from benchmarks.common import table
from trundle.perception.actions.crops import Region
from trundle.perception.actions.network import MAX_FRAMES, ActionNetwork
from trundle.perception.actions.pipeline import load_action_network, open_encoder
from trundle.perception.actions.pose_models import BlazePose, PersonDetector
from trundle.perception.actions.skeleton import pose_features
from trundle.perception.actions.streaming import ActionRecognizer, Sighting
from trundle.perception.actions.ternary import unpack
from trundle.sim.figures import animate


def best_ms(work, runs=15):
    return 1e3 * min(repeat(work, number=1, repeat=runs))


def as_float(network):
    weights = {name: values for name, values in network.weights.items() if not name.endswith((".packed", ".scale"))}
    for name in (name.removesuffix(".packed") for name in network.weights if name.endswith(".packed")):
        weights[f"{name}.weight"] = unpack(network.weights[f"{name}.packed"]) * network.weights[f"{name}.scale"]
    return ActionNetwork(weights)


def main():
    network, picture = load_action_network(None), np.random.default_rng(0).integers(0, 255, (480, 640, 3), np.uint8)
    times_s = np.arange(2 * MAX_FRAMES) / 30
    poses, window = animate("walking", 0, times_s)[..., [0, 2]] * (150, -150) + (320, 400), slice(MAX_FRAMES)
    with closing(open_encoder("cpu")) as encoder:

        def whole_window():
            looks = np.array([encoder(picture, pose) for pose in poses[window]])
            network.classify(network.embed(pose_features(times_s[window], poses[window]), looks), times_s[window][::-1])

        recognizer, frames = ActionRecognizer(network, encoder, None, 99), zip(times_s, poses, strict=True)

        def stream():
            t, pose = next(frames)
            recognizer.update(t, [Sighting(0, pose)], picture)

        best_ms(stream, MAX_FRAMES)
        whole_ms, streaming_ms = best_ms(whole_window, 2), best_ms(stream)
    region = Region(320, 240, 300)
    with closing(BlazePose("cpu")) as pose_model, closing(PersonDetector("cpu")) as detector:
        apart_ms = best_ms(lambda: pose_model.find(picture, region)), best_ms(lambda: detector.detect(picture, region))
    table(
        ["Whole window (ms)", "Streaming", "Share", "Pose model", "Detector"],
        [
            [
                f"{whole_ms:.0f}",
                f"{streaming_ms:.1f}",
                f"{streaming_ms / whole_ms:.2%}",
                *(f"{ms:.1f}" for ms in apart_ms),
            ]
        ],
    )
    rows, features = [], pose_features(times_s[window], poses[window])
    for name, each in (("ternary", network), ("float", as_float(network))):
        size_kb = sum(values.nbytes for values in each.weights.values()) / 1e3
        rows.append([name, f"{size_kb:.0f}", *(f"{ms:.3f}" for n in (16, 120) for ms in frame_ms(each, features[:n]))])
    table(["Weights", "kB in all", "ms for a new frame of 16", "Its layers", "Of 120", "Its layers"], rows)


def frame_ms(network, features):
    """What streaming runs for one person; and of that, the layers that are ternary or stand for ternary ones."""
    tokens, ages_s, calls = network.embed(features), np.arange(len(features)) / 10, []

    def frame():
        network.embed(features[-1:])
        network.classify(tokens, ages_s)

    whole_ms, layers = best_ms(frame, 200), dict(network._linear)
    for name in (name for name in layers if name.startswith(("spatial", "frame", "temporal"))):
        network._linear[name] = lambda x, layer=layers[name]: calls.append((layer, x)) or layer(x)
    frame()
    network._linear = layers
    return whole_ms, best_ms(lambda: [layer(x) for layer, x in calls], 200)
