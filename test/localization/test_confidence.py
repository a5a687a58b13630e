import numpy as np
import pytest

from trundle.localization.confidence import Confidence
from trundle.localization.estimate import Metrics


def after_a_good_run():
    confidence = Confidence()
    confidence.start(Metrics(upright_fit=0.91, worst_fit=0.96, trust=1.0), verified=True)
    return confidence


@pytest.mark.parametrize(("gap_m", "later_trust"), [(0.73, 0.91), (0.0, 0.89)])
def test_a_fair_fit_after_a_fall_is_followed_but_not_proven(gap_m, later_trust):
    """The numbers are those of a 70 degree LiDAR carried 39 m along a street."""
    confidence = after_a_good_run()
    for metrics in (
        Metrics(upright_fit=0.72, worst_fit=0.81, odometry_gap_m=gap_m, trust=0.76),
        Metrics(upright_fit=0.74, worst_fit=0.85, trust=later_trust),
    ):
        assert confidence.believes(metrics, np.zeros(3), 0.03)
        assert not confidence.proven


def test_a_steady_run_stays_proven_in_a_poorly_mapped_place():
    confidence = after_a_good_run()
    for fit in np.linspace(0.9, 0.5, 20):
        assert confidence.believes(Metrics(upright_fit=fit, worst_fit=fit, trust=0.2), np.zeros(3), 0.03)
        assert confidence.proven
