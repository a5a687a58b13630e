"""Whether a match can be believed."""

from trundle.localization.estimate import Metrics


def trust(metrics: Metrics) -> float:
    fits = metrics.upright_fit > 0.4 and metrics.worst_fit > 0.45 and metrics.see_through < 0.4
    return (metrics.upright_fit + 1.0) / 2 if fits else 0.0
