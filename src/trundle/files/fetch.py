"""Downloads that are pinned by their checksum."""

import hashlib
import logging
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from trundle.errors import JobFailed
from trundle.files.atomic import replacing_file
from trundle.files.cache import cache_entry

_log = logging.getLogger(__name__)
_TIMEOUT_S = 180


@dataclass(frozen=True)
class Download:
    name: str
    url: str
    sha256: str
    size: int

    def fetch(self) -> Path:
        """From the cache, where a robot with no network can also be given it by hand."""
        with cache_entry("downloads", self.name) as path:
            if not (path.exists() and self._is_right(path.read_bytes())):
                _log.warning("Fetching %s (%.0f MB), once, from %s", self.name, self.size / 1e6, self.url)
                cure = f"Try again, or download it yourself and save it as {path}."
                try:
                    with urlopen(self.url, timeout=_TIMEOUT_S) as response:
                        content = response.read(self.size + 1)
                except (OSError, HTTPException) as error:
                    raise JobFailed(f"Cannot fetch {self.url}: {error}. {cure}") from None
                if not self._is_right(content):
                    raise JobFailed(f"What came from {self.url} does not have the pinned checksum. {cure}")
                with replacing_file(path) as staged:
                    staged.write_bytes(content)
            return path

    def _is_right(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256
