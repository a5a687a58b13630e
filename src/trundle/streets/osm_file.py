"""Features from OpenStreetMap's elements, as an extract, an editor or Overpass saves them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias
from xml.etree import ElementTree

import numpy as np
import osmium
import shapely
from shapely.geometry.base import BaseGeometry

from trundle.errors import InputError
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.streets.features import ZONES, Source, placed
from trundle.streets.tags import NODE_KEYS, WAY_KEYS

Element: TypeAlias = dict[str, Any]
"""In the form of Overpass's JSON."""
_Bounds: TypeAlias = tuple[float, float, float, float]
_Place: TypeAlias = tuple[float, float] | None
_KEYS = frozenset((*WAY_KEYS, *NODE_KEYS, "kind", "place"))
_EVERYWHERE = (-180.0, -90.0, 180.0, 90.0)


@dataclass
class _Merged:
    """Overpass gives an element once for each query that finds it, and often bare."""

    places: dict[int, tuple[float, float]] = field(default_factory=dict)
    elements: dict[tuple[str, int], Element] = field(default_factory=dict)

    def add(self, element: Element) -> None:
        if "lat" in element:
            self.places[element["id"]] = float(element["lon"]), float(element["lat"])
        if element["type"] != "node" or element.get("tags"):
            kept = self.elements.setdefault((element["type"], element["id"]), {})
            kept |= {key: value for key, value in element.items() if value}

    def places_of(self, way: Element) -> list[_Place]:
        """None where the file lacks a node."""
        inline = [each and (float(each["lon"]), float(each["lat"])) for each in way.get("geometry", ())]
        nodes = way.get("nodes", ())
        if len(nodes) != len(inline):
            return list(map(self.places.get, nodes)) or inline
        return [place or self.places.get(node) for place, node in zip(inline, nodes, strict=True)]


def read_osm(path: Path, origin: GeodeticOrigin, area: BaseGeometry | None, parsed: Any = None) -> Source:
    """What lies outside the `area` is dropped first. `parsed` is the content of a JSON file."""
    bounds, merged, source = _EVERYWHERE if area is None else origin.bounds_deg(area.bounds), _Merged(), Source()
    try:
        is_xml = path.suffix.lower() in (".osm", ".xml")
        for element in parsed["elements"] if parsed else _from_xml(path) if is_xml else _from_osmium(path, bounds):
            merged.add(element)
        found = [
            (name, element["tags"], shape)
            for name, element in merged.elements.items()
            if not _KEYS.isdisjoint(element.get("tags", ()))
            for shape in _shapes(element, merged, bounds, source)
        ]
    except (
        RuntimeError,
        ValueError,
        KeyError,
        TypeError,
        ElementTree.ParseError,
        osmium.InvalidLocationError,
    ) as error:
        raise InputError(
            f"Cannot read {path} as OpenStreetMap data: {error}. Give an .osm, .osm.pbf, .geojson or .gpkg file."
        ) from None
    shapes = placed(np.array([each[2] for each in found], object), lambda xy: origin.to_map(xy[:, ::-1]))
    for ((kind, number), tags, _), shape in zip(found, shapes, strict=True):
        try:
            source.add(shape, tags, number)
        except ValueError as error:
            raise InputError(f"{path}, {kind} {number}: {error}.") from None
    return source


def _shapes(element: Element, merged: _Merged, bounds: _Bounds, source: Source) -> list[Any]:
    """In longitude and latitude. A way that lacks nodes, as at an extract's border, is the runs that are whole."""
    tags, kind = element["tags"], element["type"]
    if kind == "node":
        place = merged.places.get(element.get("id", 0))
        return [shapely.Point(place)] if place and _is_near([place], bounds) else []
    if kind != "way" and tags.get("type") != "multipolygon":
        return []
    members = [each for each in element.get("members", ()) if each["type"] == "way"]
    ways = [merged.elements.get(("way", each["ref"]), {}) | each for each in members] or [element]
    places = [merged.places_of(way) or [None] for way in ways]
    if not any(place for each in places for place in each):
        source.left_out["whose nodes are not in the file"] += 1
    if not _is_near([place for each in places for place in each if place], bounds):
        return []
    runs = [list(run) for each in places for is_known, run in groupby(each, bool) if is_known]
    lines = [shapely.LineString(np.array(run)) for run in runs if len(set(run)) > 1]
    is_area = kind != "way" or tags.get("area") == "yes" or "area:highway" in tags or tags.get("kind") in ZONES
    if is_area and all(map(all, places)) and (area := shapely.build_area(shapely.union_all(lines))):
        return [area]
    return lines


def _is_near(places: Iterable[tuple[float, float]], bounds: _Bounds) -> bool:
    xs, ys = list(zip(*places, strict=True)) or ((), ())
    return bool(xs) and min(xs) <= bounds[2] and max(xs) >= bounds[0] and min(ys) <= bounds[3] and max(ys) >= bounds[1]


def _from_xml(path: Path) -> Iterator[Element]:
    """Osmium refuses Overpass's geometry inside relations, and keeps what an editor has deleted."""

    def geometry(parent: ElementTree.Element) -> list[dict[str, str] | None]:
        nodes = parent.findall("nd")
        return [nd.attrib if "lat" in nd.attrib else None for nd in nodes] * any("lat" in nd.attrib for nd in nodes)

    for _, each in ElementTree.iterparse(path):
        if each.tag == "remark":
            raise ValueError(f"Overpass says '{(each.text or '').strip():.200}'")
        if each.tag not in ("node", "way", "relation"):
            continue
        element: Element = {**each.attrib, "type": each.tag, "id": int(each.attrib["id"])}
        if len(each):
            element["tags"] = {tag.attrib["k"]: tag.attrib["v"] for tag in each.findall("tag")}
            element["nodes"] = [int(nd.attrib["ref"]) for nd in each.findall("nd") if "ref" in nd.attrib]
            element["geometry"] = geometry(each)
            element["members"] = [
                {"type": member.get("type"), "ref": int(member.attrib["ref"])}
                | ({"geometry": geometry(member)} if len(member) else {})
                for member in each.findall("member")
            ]
        each.clear()
        if element.get("action") != "delete" and element.get("visible") != "false":
            yield element


def _from_osmium(path: Path, bounds: _Bounds) -> Iterator[Element]:
    """Python sees a far element only once, and never its tags."""
    keyed, wanted = osmium.filter.KeyFilter(*_KEYS), {"n": set[int](), "w": set[int]()}
    each: Any
    factory = osmium.geom.WKBFactory()
    for each in osmium.FileProcessor(str(path)).with_locations().with_filter(keyed):
        if (kind := each.type_str()) == "r":
            if each.tags.get("type") == "multipolygon":
                members = [{"type": "way", "ref": member.ref} for member in each.members if member.type == "w"]
                wanted["w"].update(member["ref"] for member in members)
                yield {"type": "relation", "id": each.id, "tags": dict(each.tags), "members": members}
            continue
        try:
            wkb = factory.create_point(each) if kind == "n" else factory.create_linestring(each)
            values = memoryview(bytes.fromhex(wkb))[5 if kind == "n" else 9 :].cast("d")
            is_near = _is_near(zip(values[::2], values[1::2], strict=True), bounds)
        except (osmium.InvalidLocationError, RuntimeError):
            known = [(node.lon, node.lat) for node in getattr(each, "nodes", ()) if node.location.valid()]
            is_near = not known or _is_near(known, bounds)
        if is_near:
            wanted[kind].add(each.id)
    for each in _with_ids(path, osmium.osm.WAY, wanted["w"]):
        nodes = [node.ref for node in each.nodes]
        wanted["n"].update(nodes)
        yield {"type": "way", "id": each.id, "tags": dict(each.tags), "nodes": nodes}
    for each in _with_ids(path, osmium.osm.NODE, wanted["n"]):
        if (place := each.location).valid():
            tags = dict(each.tags) if len(each.tags) else {}
            yield {"type": "node", "id": each.id, "lat": place.lat, "lon": place.lon, "tags": tags}


def _with_ids(path: Path, kind: Any, wanted: set[int]) -> Iterator[Any]:
    elements = osmium.FileProcessor(str(path), kind)
    if min(wanted, default=1) > 0:  # Editors number new elements below zero, which the fast filter cannot hold.
        elements = elements.with_filter(osmium.filter.IdFilter(wanted))
    return (each for each in elements if each.id in wanted and each.visible)
