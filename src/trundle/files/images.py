"""Pictures and label masks on disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps

from trundle.arrays import Pixels
from trundle.errors import InputError

MAX_PIXELS = 64_000_000
_FORMATS = {".bmp": "BMP", ".jpeg": "JPEG", ".jpg": "JPEG", ".png": "PNG", ".ppm": "PPM", ".pgm": "PPM"}
_FORMATS |= {".tif": "TIFF", ".tiff": "TIFF", ".webp": "WEBP"}


def images_by_stem(source: Path) -> dict[str, Path]:
    """The pictures in a folder, in order, or the one that `source` is."""
    if not source.exists():
        raise InputError(f"{source} does not exist. Check the path.")
    found: dict[str, Path] = {}
    for path in sorted(source.iterdir()) if source.is_dir() else [source]:
        # macOS leaves a hidden `._name.jpg` beside each file on a memory stick.
        if path == source or (path.suffix.lower() in _FORMATS and path.is_file() and not path.name.startswith(".")):
            if path.stem in found:
                raise InputError(f"{found[path.stem]} and {path.name} share a stem, which names a mask. Rename one.")
            found[path.stem] = path
    if not found:
        raise InputError(f"{source} holds no pictures. Give the folder that has the {', '.join(_FORMATS)} files.")
    return found


def read_rgb(path: Path | BinaryIO) -> Pixels:
    """Upright, as a viewer shows it."""
    with _opened(path) as picture:
        upright = ImageOps.exif_transpose(picture)
        if upright.mode.startswith("I"):  # Pillow would clip 16 bits, not scale them.
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        return np.array(upright.convert("RGBA" if upright.has_transparency_data else "RGB"))[..., :3]


def read_labels(path: Path) -> Pixels:
    """Class ids: grey values, or a palette's indices. Those over 255 read as 255."""
    with _opened(path) as picture:
        ids, lossy = np.asarray(picture), picture.format == "JPEG"
    if lossy:
        raise InputError(f"{path} is a JPEG, which blurs class ids. Save labels as PNG.")
    if ids.ndim == 3 and ids.shape[2] >= 3 and (ids[..., :3] != ids[..., :1]).any():
        raise InputError(f"{path} holds colours, not class ids. Save labels with one channel, or with a palette.")
    return np.minimum((ids if ids.ndim == 2 else ids[..., 0]).astype(np.uint32), 255).astype(np.uint8)


def write_png(path: Path, pixels: Pixels) -> None:
    Image.fromarray(pixels).save(path, "PNG", compress_level=3)


@contextmanager
def _opened(path: Path | BinaryIO) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=sorted(set(_FORMATS.values()))) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield picture
    except Image.DecompressionBombError:
        raise InputError(f"{path} is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down.") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"Cannot read the picture {path}: {error}. Remove it, or save it again as PNG.") from None
