"""The last moments before an incident, kept in memory and saved as a bag."""

import re
import shutil
from collections import deque
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from trundle.bags.raw import RawMessage, RawWriter
from trundle.files.atomic import is_made_by_trundle, replacing_folder
from trundle.files.cache import state_folder
from trundle.settings import BlackBoxSettings

_KIND = "black box"
_MOST_LATCHED = 100


class BlackBox:
    def __init__(self, settings: BlackBoxSettings) -> None:
        self._settings = settings
        self._ring: deque[RawMessage] = deque()
        self._latched: deque[RawMessage] = deque(maxlen=_MOST_LATCHED)
        self._size = 0

    def add(self, message: RawMessage) -> None:
        if message.is_latched:
            if not any(message.content == known.content for known in self._latched):
                self._latched.append(message)
            return
        self._ring.append(message)
        self._size += len(message.content)
        most = min(self._settings.memory_mb, 0.9 * self._settings.disk_mb) * 1e6
        while self._ring and (
            self._size > most
            or not 0 <= message.received_ns - self._ring[0].received_ns <= self._settings.seconds * 1e9
        ):
            self._size -= len(self._ring.popleft().content)

    def snapshot(self) -> list[RawMessage]:
        """Quick, so that the slow `save` can run in another thread."""
        if not self._ring:
            return []
        return [*(replace(each, received_ns=self._ring[0].received_ns) for each in self._latched), *self._ring]

    def save(self, messages: list[RawMessage], reason: str) -> Path:
        """Its own oldest bags make room first. Nothing else in the folder is counted or touched."""
        folder, now = self._settings.folder or state_folder() / "black-box", datetime.now(timezone.utc)
        folder.mkdir(parents=True, exist_ok=True)
        sizes = {bag: _size_of(bag) for bag in sorted(folder.iterdir()) if is_made_by_trundle(bag, _KIND)}
        room = self._settings.disk_mb * 1e6 - 1.1 * sum(len(each.content) for each in messages)
        while sizes and sum(sizes.values()) > room:
            shutil.rmtree(oldest := next(iter(sizes)))
            del sizes[oldest]
        target = folder / f"{now:%Y-%m-%dT%H-%M-%S.%f}Z-{re.sub(r'[^a-z0-9]+', '-', reason.lower())[:40]}"
        with replacing_folder(target, _KIND) as staged:
            with closing(RawWriter(staged / "bag")) as writer:
                for message in messages:
                    writer.write(message)
            for file in list((staged / "bag").iterdir()):
                file.rename(staged / file.name)
            (staged / "bag").rmdir()
        return target


def _size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())
