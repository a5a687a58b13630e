"""What the pages' figures share: colours, the map as a backdrop, and embedding."""

import base64
import io
import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from trundle.arrays import Floats, Ints, Pixels
from trundle.errors import BadTile
from trundle.maps.store import MapStore
from trundle.maps.tile import TILE_M
from trundle.report.verdict import faults_of

COLOURS = {
    "tracking": "#1a9863",
    "degraded": "#e69f00",
    "lost": "#d1342f",
    "dwa": "#3b7dd8",
    "astar": "#8e4fc4",
    "informed": "#e0679b",
    "ink": "#22303c",
    "faint": "#93a1ad",
}
WIDTH_IN = 11.0
_PIXELS = 1500
_FINEST_M = 0.25

logging.getLogger("matplotlib").setLevel(logging.ERROR)


def render(template: str, **values: Any) -> str:
    environment = Environment(loader=PackageLoader("trundle.report"), autoescape=True, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {}  # Bokeh must meet each model before a reference to it.
    environment.globals["faults_of"] = faults_of
    return environment.get_template(template).render(colours=COLOURS, **values)


def as_image(figure: Figure) -> str:
    """A data URL, so that the page opens offline as one file."""
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=150)
    return "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(COLOURS["faint"])
    axes.tick_params(labelsize=8, color=COLOURS["faint"])


def legend(axes: Axes) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=9, frameon=False, fontsize=8, columnspacing=1.2)


@dataclass(frozen=True, eq=False)
class Backdrop:
    """The map from above: pale where it is flat, dark where things stand."""

    low: Floats
    pixel_m: float
    grey: Pixels
    """[x, y]"""

    @classmethod
    def of(cls, store: MapStore, low: Floats, high: Floats, most_pixels: int) -> "Backdrop":
        pixel_m = max(float((high - low).max()) / most_pixels, _FINEST_M)
        shade = _shade(store, low, np.ceil((high - low) / pixel_m).astype(int), pixel_m)
        return cls(low, pixel_m, (255 - 12 * np.rint(shade * 255 / 12)).astype(np.uint8))  # Few greys pack well.

    @property
    def size_m(self) -> Floats:
        return np.array(self.grey.shape) * self.pixel_m

    def as_columns(self) -> dict[str, list[Any]]:
        """For Bokeh's `image_url`, anchored at the bottom left."""
        Image.fromarray(self.grey.T[::-1]).save(content := io.BytesIO(), "PNG")
        url, (w, h) = "data:image/png;base64," + base64.b64encode(content.getvalue()).decode(), self.size_m.tolist()
        return {"url": [url], "x": [float(self.low[0])], "y": [float(self.low[1])], "w": [w], "h": [h]}


def map_figure(store: MapStore, low: Floats, high: Floats) -> tuple[Figure, Axes]:
    """The map from above between two corners."""
    middle, size_m = (low + high) / 2, high - low
    size_m = np.array([max(size_m[0], size_m[1] / 0.62), max(size_m[1], size_m[0] * 0.3)])
    low, high = middle - size_m / 2, middle + size_m / 2
    figure = Figure(figsize=(WIDTH_IN, WIDTH_IN * size_m[1] / size_m[0] * 0.95 + 0.6), layout="constrained")
    axes = figure.subplots()
    backdrop = Backdrop.of(store, low, high, _PIXELS)
    extent = (low[0], low[0] + backdrop.size_m[0], low[1], low[1] + backdrop.size_m[1])
    axes.imshow(backdrop.grey.T, "gray", vmin=0, vmax=255, origin="lower", extent=extent, interpolation="antialiased")
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.set_xlabel("x in the map (m)", fontsize=8)
    axes.set_ylabel("y (m)", fontsize=8)
    axes.ticklabel_format(useOffset=False, style="plain")
    tidy(axes)
    return figure, axes


def _shade(store: MapStore, low: Floats, shape: Ints, pixel_m: float) -> Floats:
    lowest, highest = np.full(shape.prod(), np.inf), np.full(shape.prod(), -np.inf)
    for key in store.tile_checksums:
        if ((store.corner_m(key)[:2] + TILE_M < low) | (store.corner_m(key)[:2] > low + shape * pixel_m)).any():
            continue
        try:
            points = store.points(key)
        except BadTile:
            continue
        pixels = np.floor((points[:, :2] - low) / pixel_m).astype(int)
        inside = ((pixels >= 0) & (pixels < shape)).all(axis=1)
        np.minimum.at(lowest, pixels[inside] @ [shape[1], 1], points[inside, 2])
        np.maximum.at(highest, pixels[inside] @ [shape[1], 1], points[inside, 2])
    spans_m = np.clip(highest - lowest - 0.1 * pixel_m, 0.0, 4.0)
    return np.where(np.isfinite(lowest), 0.08 + 0.7 * np.sqrt(spans_m / 4.0), 0.0).reshape(shape)
