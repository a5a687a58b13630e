"""Where a rehearsal drove, and where it met trouble."""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from trundle.arrays import Floats
from trundle.maps.footways import read_network
from trundle.maps.store import MapStore
from trundle.report.drawing import COLOURS, legend, map_figure
from trundle.streets.checks import Trouble

_MARKS = {"slow": ("o", "degraded"), "too wide": ("s", "astar"), "lost": ("^", "informed"), "gap": ("d", "faint")}
_MARGIN_M = 20.0


def rehearsal_figure(store: MapStore, tracks: Sequence[Floats], troubles: Sequence[Trouble]) -> Figure:
    ways = [way.points for way in read_network(store.folder).ways if not way.barred]
    figure, axes = map_figure(store, np.vstack(ways).min(axis=0) - _MARGIN_M, np.vstack(ways).max(axis=0) + _MARGIN_M)
    axes.add_collection(LineCollection(ways, color=COLOURS["dwa"], linewidth=4, alpha=0.25, label="ways"))
    axes.add_collection(LineCollection(tracks, color=COLOURS["tracking"], linewidth=1.3, label="driven"))
    for kind in sorted({each.kind for each in troubles}):
        (marker, colour), places = _MARKS.get(kind, ("X", "lost")), np.array([e.xy for e in troubles if e.kind == kind])
        axes.plot(*places.T, marker, color=COLOURS[colour], markersize=7, markeredgewidth=0, label=kind)
    legend(axes)
    return figure
