"""The Bokeh plots that the run's page and the map editor share."""

from typing import Any

from bokeh.models import ColumnDataSource, PanTool, Range1d, ResetTool, WheelZoomTool
from bokeh.plotting import figure

from trundle.arrays import Floats
from trundle.report.drawing import Backdrop


def map_plot(backdrops: list[ColumnDataSource], low: Floats, high: Floats, width: int, height: int) -> Any:
    """With metres the same along both axes, showing at least the box between two corners."""
    metres_a_pixel = max((high[0] - low[0]) / width, (high[1] - low[1]) / height)
    x_range, y_range = (
        Range1d(start=middle - metres_a_pixel * pixels / 2, end=middle + metres_a_pixel * pixels / 2)
        for middle, pixels in zip(((low + high) / 2).tolist(), (width, height), strict=True)
    )
    plot: Any = figure(x_range=x_range, y_range=y_range, frame_width=width, frame_height=height, tools="", name="map")
    plot.add_tools(PanTool(), zoom := WheelZoomTool(zoom_on_axis=False), ResetTool())
    plot.toolbar.active_scroll, plot.toolbar.logo, plot.grid.visible = zoom, None, False
    plot.axis.formatter.use_scientific = False
    for source in backdrops:
        plot.image_url("url", "x", "y", "w", "h", anchor="bottom_left", source=source, level="image")
    return plot


def source_of(backdrop: Backdrop) -> ColumnDataSource:
    return ColumnDataSource(data=backdrop.as_columns())


def legend_below(plot: Any) -> None:
    legend = plot.legend[0]
    legend.update(
        orientation="horizontal", nrows=2, click_policy="hide", label_text_font_size="11px", border_line_alpha=0
    )
    plot.add_layout(legend, "below")
