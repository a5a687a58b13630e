"""A place as people give it: in metres, by latitude and longitude, or by a stop's name."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from trundle.errors import InputError
from trundle.files.text import parse_numbers
from trundle.maps.footways import Stop, read_network
from trundle.maps.store import MapStore

_DEGREES = re.compile(r"([\d.]+)[\s°]*([NS])[\s,]*([\d.]+)[\s°]*([EW])(?:\s*,\s*(.+))?", re.IGNORECASE)
_NUMBERS = re.compile(r"[-+\u2212\d.,\s()\[\]]*\d[-+\u2212\d.,\s()\[\]em]*")


def is_plain_numbers(text: str) -> bool:
    return bool(_NUMBERS.fullmatch(text.strip())) and "m" not in text


def degrees_in(text: str, option: str) -> list[float] | None:
    """Latitude, longitude and perhaps a yaw, from `60.17N,24.94E` or `geo:60.17,24.94`. None for any other form."""
    if found := _DEGREES.fullmatch(text := text.strip()):
        south, west = "-" * (found[2].upper() == "S"), "-" * (found[4].upper() == "W")
        text = f"geo:{south}{found[1]},{west}{found[3]}" + (f",{found[5]}" if found[5] else "")
    if not text.lower().startswith("geo:"):
        return None
    if (np.abs((values := two_or_three(text[4:], option, "LAT,LON"))[:2]) > (90, 180)).any():
        raise InputError("A latitude is beyond 90 degrees, or a longitude beyond 180. Give LAT,LON, latitude first.")
    return values


def stop_named(stops: Sequence[Stop], text: str) -> Stop | None:
    """A number that follows the name and a comma is a yaw in the map's frame."""
    by_name, (name, _, yaw) = {stop.name.casefold(): stop for stop in stops}, text.rpartition(",")
    if (stop := by_name.get(text.strip().casefold())) or not (stop := by_name.get(name.strip().casefold())):
        return stop
    return replace(stop, yaw_deg=parse_numbers(yaw, f"The yaw at '{stop.name}'", "yaw_deg")[0])


def place_in(store: MapStore, text: str, option: str) -> Stop:
    """A number that follows either pair is a yaw in the map's frame."""
    if stop := stop_named(stops := read_network(store.folder).stops, text):
        return stop
    if degrees := degrees_in(text, option):
        return Stop("", *store.needed_origin().to_map(np.array(degrees[:2])).tolist(), *degrees[2:])
    if _NUMBERS.fullmatch(text.strip()):
        return Stop("", *two_or_three(text.replace("m", ""), option, "x,y"))
    names = {stop.name.casefold(): stop.name for stop in stops}
    nearest = "".join(f" Did you mean '{names[each]}'?" for each in get_close_matches(text.casefold(), names, 1))
    raise InputError(f"{option} is '{text}', and no stop has that name.{nearest} Give a name, x,y or 60.17N,24.94E.")


def two_or_three(text: str, option: str, form: str) -> list[float]:
    return parse_numbers(text, option, form + ",yaw_deg" * (len(re.findall(r"[^\s,()\[\]]+", text)) == 3))
