"""The action network's accuracy on data that it was not trained on, as tables."""

from pathlib import Path
from typing import get_args

import numpy as np

from trundle.files.progress import Progress
from trundle.perception.actions.streaming import FIRST_LABEL_S, UNKNOWN, Gate
from trundle.training.actions import everyday, jhmdb
from trundle.training.actions.clips import read_jhmdb
from trundle.training.actions.gmdcsa import read_gmdcsa, stream


def jhmdb_table(folder: Path, steps: int | None, progress: Progress) -> list[list[str]]:
    clips, is_test = read_jhmdb(folder)
    rows = [["JHMDB, poses only", "Split 1", "Split 2", "Split 3", "Mean"]]
    for kind in get_args(jhmdb.Kind):
        scores = []
        for tested in is_test.T:
            training, test = ([clips[k] for k in np.flatnonzero(tested == wanted)] for wanted in (False, True))
            scores.append(jhmdb.accuracy_percent(kind, training, test, steps or jhmdb.STEPS, progress))
        rows.append([kind, *(f"{score:.1f}" for score in (*scores, np.mean(scores)))])
    return rows


def gmdcsa_table(folder: Path, steps: int | None, progress: Progress) -> list[list[str]]:
    """Over the labelled frames in which a pose was found. One network a subject is run with and without crops."""
    others, clips = everyday.outdoor_clips(folder, progress), read_gmdcsa(folder, progress)
    rows = [["Left out", "Frames", "Right, poses alone", "With images", "Unknown", "Gate saves", "Gate changes"]]
    counts = {}
    for subject in sorted({clip.subject for clip in clips}):
        own = [clip for clip in clips if clip.subject == subject]
        network = everyday.train_everyday(
            others + [c for c in clips if c not in own], steps or everyday.STEPS, progress
        )
        alone, full, gated = (
            stream(network, own, False, None),
            stream(network, own, True, None),
            stream(network, own, True, Gate()),
        )
        truth = np.concatenate([np.where(c.times_s - c.times_s[0] >= FIRST_LABEL_S, c.labels, "") for c in own])
        right = [(truth == each.labels).sum() for each in (alone, full)]
        unknown, changed = (
            ((truth != "") & (np.array(full.labels) == UNKNOWN)).sum(),
            np.not_equal(full.labels, gated.labels).sum(),
        )
        counts[subject] = np.array(
            [(truth != "").sum(), *right, unknown, full.encodings, gated.encodings, changed, len(truth)]
        )
    counts["all"] = np.sum(list(counts.values()), axis=0)
    for name, (frames, *tallies, encodings, gated_encodings, changed, every) in counts.items():
        shares = [*(np.array(tallies) / frames), 1 - gated_encodings / encodings, changed / every]
        rows.append([name, str(frames), *(f"{share:.1%}" for share in shares)])
    return rows
