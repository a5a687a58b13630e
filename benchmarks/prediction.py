"""The learned predictor beside constant velocity: 8 samples seen, 12 predicted, each scene left out in turn."""

import numpy as np

from benchmarks.common import data, table
from trundle.perception.predictor import constant_velocity
from trundle.training.walkers import moments_in, train

SCENES = {"zara1": ["zara1"], "zara2": ["zara2"], "univ": ["univ_students001", "univ_students003"]}


def errors_m(predict, moments):
    misses = np.vstack([np.linalg.norm(predict(each.pasts)[each.complete] - each.futures, axis=2) for each in moments])
    return misses.mean(), misses[:, -1].mean()


def main():
    scenes = {
        name: [moment for file in files for moment in moments_in(data(f"ucy/{file}.csv"))]
        for name, files in SCENES.items()
    }
    rows = []
    for name, moments in scenes.items():
        model = train([others for other, others in scenes.items() if other != name])
        plain, learnt = (
            errors_m(constant_velocity, moments),
            errors_m(lambda pasts, model=model: model.predict(pasts)[0], moments),
        )
        rows.append(
            [name, *(f"{ade:.3f} / {fde:.3f}" for ade, fde in (plain, learnt)), f"{1 - learnt[0] / plain[0]:.1%}"]
        )
    table(["Scene left out", "Constant velocity ADE / FDE (m)", "Learned", "ADE gain"], rows)
