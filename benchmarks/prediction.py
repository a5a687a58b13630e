"""The learned predictor beside constant velocity: 8 samples seen, 12 predicted, each scene left out in turn.

Then how often the calibrated spread holds the true place, in the half of each recording that nothing was fitted on.
"""

import numpy as np

from benchmarks.common import data, table
from benchmarks.crowds import recording
from trundle.perception.prediction import STEP_S, Forecaster
from trundle.perception.predictor import constant_velocity, shipped_predictor
from trundle.training.walkers import moments_in, train

SCENES = {"zara1": ["zara1"], "zara2": ["zara2"], "univ": ["univ_students001", "univ_students003"]}


def errors_m(predict, moments):
    misses = np.vstack([np.linalg.norm(predict(each.pasts)[each.complete] - each.futures, axis=2) for each in moments])
    return misses.mean(), misses[:, -1].mean()


def coverage(name, noise_m, aheads=(5, 10, 20)):
    """For each of those steps ahead, the share inside the spread, and the median spread."""
    crowd, forecaster, rng = recording(name), Forecaster(shipped_predictor()), np.random.default_rng(0)
    found = {ahead: [] for ahead in aheads}
    for t in np.arange(crowd.end_s / 2, crowd.end_s, STEP_S):
        now, before = ({p: xy + rng.normal(0, noise_m, 2) for p, *xy in crowd.at(then)} for then in (t, t - 0.3))
        rows = np.array([(p, *xy, *(xy - before[p]) / 0.3, 0.25) for p, xy in now.items() if p in before])
        forecast = forecaster.update(t, rows.reshape(-1, 6), (0.0, 0.0))
        for ahead, pairs in found.items():
            later = {person: xy for person, *xy in crowd.at(t + ahead * STEP_S)}
            for person, *xy in (row[:3] for row in rows if row[0] in later):
                k = np.hypot(*(forecast.states[:, :2] - xy).T).argmin()
                pairs.append((np.hypot(*(forecast.paths[k, ahead] - later[person])), forecast.spreads_m[k, ahead]))
    return [f"{np.less_equal(*np.transpose(p)).mean():.1%} in {np.median(p, axis=0)[1]:.2f} m" for p in found.values()]


def coverages():
    cases = [(file, noise_m) for files in SCENES.values() for file in files for noise_m in (0.0, 0.05)]
    table(["Recording", "Added noise (m)", "0.5 s ahead", "1 s", "2 s"], [[*case, *coverage(*case)] for case in cases])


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
    coverages()
