"""Walking, running and waving at 180 x 144, through the real detector and pose model.

The people are drawn, with motions that no training saw. python -m benchmarks.small_people OTHER.npz
"""

import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.common import data, table
from trundle.perception.actions.pipeline import load_action_network, open_finder
from trundle.perception.actions.streaming import UNKNOWN, ActionRecognizer
from trundle.settings import ActionSettings
from trundle.training.actions.clips import read_jhmdb
from trundle.training.actions.everyday import everyday_clips, figure_clip
from trundle.training.actions.filmed import film

ACTIONS, FIGURES, TIMES_S = ("walking", "running", "waving"), 30, np.arange(0, 1.6, 1 / 25)


def cases():
    clips, is_test = read_jhmdb(data("actions"))
    real = everyday_clips([clip for clip, left_out in zip(clips, is_test[:, 0], strict=True) if left_out])
    rng = np.random.default_rng(1000)
    for action in ACTIONS:
        yield "JHMDB", action, 2 * [clip for clip in real if clip.labels[0] == action]
        yield "Figures", action, [figure_clip(action, TIMES_S, rng) for _ in range(FIGURES)]


def main(arguments=()):
    networks = {name: load_action_network(name and Path(name)) for name in [None, *arguments]}
    columns, rows, rng = [*ACTIONS, "standing", UNKNOWN], [], np.random.default_rng(1001)
    for source, action, clips in cases():
        called = {name: Counter() for name in networks}
        for clip in clips:
            with closing(open_finder(ActionSettings(max_people=1), "cpu")) as finder:
                seen = [(t, finder.find(t, rgb)) for t, (rgb, _) in zip(clip.times_s, film(clip, rng), strict=True)]
            for name, network in networks.items():
                recognizer = ActionRecognizer(network)
                said = Counter(label.action for each in seen for label in recognizer.update(*each).values())
                del said[UNKNOWN]
                called[name][max(said, key=said.get, default=UNKNOWN)] += 1
        rows += [
            [name or "shipped", source, action, len(clips), *(called[name][c] for c in columns)] for name in called
        ]
    table(["Model", "Motions", "Action", "Clips", *(f"Called {name}" for name in columns)], sorted(rows))


if __name__ == "__main__":
    main(sys.argv[1:])
