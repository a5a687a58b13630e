import numpy as np
import pytest
import torch

from trundle.errors import BadModel
from trundle.models.action_costs import action_costs
from trundle.perception.actions.network import IMAGE_FEATURES, MAX_FRAMES, ActionNetwork
from trundle.perception.actions.pipeline import load_action_network
from trundle.perception.actions.skeleton import pose_features
from trundle.perception.actions.streaming import UNKNOWN, ActionRecognizer, Gate, Sighting
from trundle.perception.actions.ternary import pack, signed_sums, unpack
from trundle.sim.figures import ACTIONS
from trundle.training.actions import everyday, jhmdb
from trundle.training.actions.clips import Clip
from trundle.training.actions.everyday import figure_clip
from trundle.training.actions.fit import probabilities, window_of
from trundle.training.actions.network import WindowNetwork

PICTURE = np.zeros((1, 1, 3), np.uint8)


def clip_of(action, seconds=2.0, rate_hz=15, seed=0, before=None):
    clip = figure_clip(action, np.arange(0, seconds, 1 / rate_hz), np.random.default_rng([seed, 99]), before)
    return Clip(clip.times_s, 500 * clip.poses + 300, clip.labels)


def labels_of(clip, recognizer=None):
    recognizer = recognizer or ActionRecognizer(load_action_network(None))
    return [
        recognizer.update(t, [Sighting(7, pose)], PICTURE)[7] for t, pose in zip(clip.times_s, clip.poses, strict=True)
    ]


@pytest.mark.parametrize(("tokens", "inputs"), [(1, 64), (16, 4), (37, 52)])
def test_the_ternary_kernel_equals_the_plain_product(tokens, inputs):
    rng = np.random.default_rng(0)
    signs, rows = rng.integers(-1, 2, (50, inputs)), rng.integers(-99, 99, (tokens, inputs)).astype(np.float32)
    assert (unpack(pack(signs)) == signs).all()
    assert (signed_sums(pack(signs), rows, 2.0, np.ones(len(signs), np.float32)) == 2 * rows @ signs.T + 1).all()


@pytest.mark.parametrize("ternary", [False, True])
def test_streaming_equals_the_whole_window_model_and_encodes_each_frame_once(ternary):
    torch.manual_seed(0)
    whole, clip = WindowNetwork(ACTIONS, 13, ternary).eval(), clip_of("running", 5, 30)
    whole.look.weight.data *= 20
    looks = np.random.default_rng(1).random((len(clip.poses), IMAGE_FEATURES), np.float32)
    looks[40:50], clip.poses[60:70, -2:] = 0, np.nan
    feed = iter(looks)
    recognizer = ActionRecognizer(whole.for_robot(), lambda *_: each if (each := next(feed)).any() else None, None, 99)
    streamed = labels_of(clip, recognizer)
    assert (recognizer.frames, recognizer.encodings) == (150, 140)
    for end in (1, 45, MAX_FRAMES, 150):
        so_far = Clip(clip.times_s[:end], clip.poses[:end], clip.labels, looks[:end])
        wanted = probabilities(whole, window_of(so_far, "", max(end - MAX_FRAMES, 0)))
        assert streamed[end - 1].probabilities == pytest.approx(wanted, abs=1e-4)


def test_streaming_costs_under_a_hundredth_and_ternary_layers_are_16_times_smaller():
    network = load_action_network(None)
    costs = action_costs(network)
    assert costs.streaming["encoder"] == pytest.approx(1.814e9, rel=0.001)
    assert sum(costs.streaming.values()) <= 0.01 * sum(costs.whole_window.values())
    packed = [name.removesuffix("packed") for name in network.weights if name.endswith(".packed")]
    floats = WindowNetwork(ACTIONS, 13, False).for_robot().weights
    assert len(packed) == 14
    assert sum(floats[f"{name}weight"].nbytes for name in packed) > 15.9 * sum(
        network.weights[f"{name}packed"].nbytes + network.weights[f"{name}scale"].nbytes for name in packed
    )


def test_the_gate_measures_from_the_last_encoded_frame_and_has_a_maximum_age():
    def encodings(step_px):
        pose = clip_of("standing").poses[0]
        clip = Clip(np.arange(30) / 10, pose + step_px * np.arange(30)[:, None, None], None)
        recognizer = ActionRecognizer(load_action_network(None), lambda *_: np.ones(IMAGE_FEATURES), Gate(0.1, 0.95))
        labels_of(clip, recognizer)
        return recognizer.encodings

    assert [encodings(step_px) for step_px in (0, 100)] == [3, 30]
    assert 3 < encodings(1.0) < 20, "a slow drift adds up"


def test_features_do_not_depend_on_place_size_or_frame_rate():
    slow, fast = clip_of("walking", 1, 20), clip_of("walking", 1, 40)
    moved = 3 * fast.poses + 1000 * fast.times_s[:, None, None]
    assert pose_features(fast.times_s, moved)[::2] == pytest.approx(pose_features(slow.times_s, slow.poses), abs=1e-4)


@pytest.mark.parametrize("rate_hz", [10, 17, 30])
def test_the_shipped_model_labels_new_figures_within_700_ms(rate_hz):
    right = []
    for action in ACTIONS:
        for seed in range(8):
            labels = labels_of(clip_of(action, 0.701, rate_hz, seed))
            assert labels[0].action == UNKNOWN
            right.append(labels[-1].action == action)
    assert np.mean(right) > 0.85


def test_people_are_kept_apart_keep_their_past_while_hidden_and_are_forgotten():
    recognizer, waving, fallen = ActionRecognizer(load_action_network(None)), clip_of("waving", 4), clip_of("fallen", 4)
    seen = {}
    for k, t in enumerate(waving.times_s):
        sightings = [Sighting(1, waving.poses[k])] * (not 15 <= k < 22) + [Sighting(2, fallen.poses[k])] * (
            not 15 <= k < 40
        )
        seen[k] = {person: label.action for person, label in recognizer.update(t, sightings).items()}
    assert [seen[14], seen[22], seen[40]] == [{1: "waving", 2: "fallen"}, {1: "waving"}, {1: "waving", 2: UNKNOWN}]
    assert recognizer.update(0.0, [Sighting(1, waving.poses[0])])[1].action == UNKNOWN, "time jumped back"
    assert recognizer.update(0.1, [Sighting(1, waving.poses[0] * np.nan)])[1].action == UNKNOWN


def test_a_file_that_is_no_action_model_is_named(tmp_path):
    weights = load_action_network(None).weights
    np.savez(tmp_path / "cut.npz", **weights | {"frame.packed": weights["frame.packed"][:, 1:]})
    np.savez(tmp_path / "pickled.npz", **weights | {"classes": np.array([{}])})
    for name in ("cut.npz", "pickled.npz", "absent.npz"):
        with pytest.raises(BadModel, match=name):
            ActionNetwork.load(tmp_path / name)


@pytest.mark.parametrize("kind", ["1D CNN", "ternary"])
def test_training_learns_classes_from_clips(kind):
    training, test = (
        [clip_of(a, 1, 30, s) for a in ("sitting", "running") for s in seeds] for seeds in (range(20), range(20, 30))
    )
    assert jhmdb.accuracy_percent(kind, training, test, 60) >= 90


def test_everyday_training_mixes_real_clips_with_figures():
    real = clip_of("fallen")
    network = everyday.train_everyday(
        [Clip(real.times_s, real.poses, real.labels, np.ones((30, IMAGE_FEATURES), "f4"))], 40
    )
    assert labels_of(real, ActionRecognizer(network))[-1].probabilities.argmax() == ACTIONS.index("fallen")
