"""The standing orders on disk, so that neither a crash nor a reboot loses them."""

import logging
from pathlib import Path

from pydantic import ValidationError

from trundle.background import ThreadWorker
from trundle.files.atomic import replacing_file
from trundle.files.documents import Document
from trundle.maps.store import MapStore
from trundle.mission.orders import Standing

_log = logging.getLogger(__name__)


class _Entry(Document):
    map: str
    orders: Standing


class Journal:
    def __init__(self, path: Path, store: MapStore) -> None:
        self._path, self._writer = path, ThreadWorker()
        # What stays the same when a map is brought up to date, and not when another takes its place.
        self._map = f"{store.folder.resolve()} {store.grid_origin_m.tolist()} {store.geodetic_origin}"
        self.standing = self._read() if path.exists() else Standing()

    def note(self, standing: Standing) -> None:
        """Writes in the background, since a memory card can take longer than a cycle."""
        if standing != self.standing:
            self.standing = standing
            self._writer.submit(self._write, 0)

    def close(self) -> None:
        self._writer.submit(int, 0).future.result()
        self._writer.close()

    def _read(self) -> Standing:
        try:
            entry = _Entry.model_validate_json(self._path.read_bytes())
        except ValidationError:
            kept = self._path.replace(self._path.with_suffix(".damaged"))
            _log.warning("The saved orders cannot be read, and are kept as %s. Give them again.", kept)
            return Standing()
        if entry.map != self._map and (entry.orders.stops or entry.orders.closed):
            _log.warning("The stops and closed ways in %s are for another map, so they are not taken up.", self._path)
            return Standing(limit_mps=entry.orders.limit_mps)
        return entry.orders

    def _write(self) -> None:
        try:
            with replacing_file(self._path) as staged:
                staged.write_text(_Entry(map=self._map, orders=self.standing).model_dump_json(), encoding="utf-8")
        except OSError as error:
            _log.warning("The orders will not outlast a restart: %s", error)
