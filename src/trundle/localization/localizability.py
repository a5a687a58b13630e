"""Whether a match can be believed, and how far off the pose may be. `trundle localizability` fits the numbers."""

import math
from importlib.resources import files
from pathlib import Path

from pydantic import Field

from trundle.files.documents import Document, load_document
from trundle.localization.estimate import Metrics
from trundle.localization.evidence import Evidence
from trundle.localization.icp import Match

FEWEST_INLIERS = 30
LEAST_SUPPORT = 4.0
"""With less, a direction counts as free."""
SURE = 0.9
"""The trust that a pose needs when nothing else speaks for it: a hint, or a cold start."""


class Weights(Document):
    upright_fit: float
    worst_fit: float
    solidity: float
    tightness: float
    breadth: float
    support: float
    agreement: float
    converged: float


def features_of(metrics: Metrics) -> tuple[float, ...]:
    """The metrics as the boundary sees them, each turned so that more is better, in the order of `Weights`."""
    return (
        metrics.upright_fit,
        metrics.worst_fit,
        -math.sqrt(metrics.see_through),
        -metrics.residual_m / 0.1,
        metrics.breadth,
        math.log1p(min(metrics.support, 100.0)) / 4,
        -min(metrics.odometry_gap_m, 1.0),
        float(metrics.converged),
    )


class Boundary(Document):
    """A logistic decision boundary between right and wrong matches, and the scale of the error bound."""

    weights: Weights
    bias: float
    bound_per_sigma: float = Field(gt=0)
    """Times the filter's standard deviation."""
    bound_per_residual: float = Field(ge=0)
    """Times the match's residual: a blurred map moves every match alike, which the filter cannot see."""
    fitted_on: str = ""

    def trust(self, metrics: Metrics) -> float:
        """The chance that the match is within half a metre in every direction that it claims to constrain."""
        if metrics.inliers < FEWEST_INLIERS:
            return 0.0
        odds = self.bias + sum(w * x for w, x in zip(vars(self.weights).values(), features_of(metrics), strict=True))
        return 0.5 + 0.5 * math.tanh(odds / 2)

    def error_bound_m(self, sigma_m: float, residual_m: float) -> float:
        return math.hypot(self.bound_per_sigma * sigma_m, self.bound_per_residual * residual_m)


def load_boundary(path: Path | None) -> Boundary:
    return load_document(
        path or Path(str(files("trundle"))) / "data/localizability.yaml", Boundary, "localizability file"
    )


def metrics_of(found: Match, evidence: Evidence, odometry_gap_m: float = 0.0) -> Metrics:
    return Metrics(
        evidence.points,
        evidence.inliers,
        evidence.residual_m,
        evidence.upright_fit,
        evidence.worst_fit,
        evidence.see_through,
        evidence.breadth,
        evidence.support,
        math.degrees(evidence.weak_direction_rad),
        odometry_gap_m,
        found.iterations,
        found.converged,
    )
