"""The bytes of a `sensor_msgs/Image` or `CompressedImage`, and what their topics' names say."""

from io import BytesIO
from typing import Any

import cv2
import numpy as np

from trundle.arrays import Pixels
from trundle.errors import BadMessage, InputError
from trundle.files.images import MAX_PIXELS, read_rgb

_ENCODINGS: dict[str, tuple[int, int | None]] = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    "8uc1": (1, cv2.COLOR_GRAY2RGB),
    "8uc3": (3, cv2.COLOR_BGR2RGB),
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), (2, cv2.COLOR_YUV2RGB_YUY2)),
    **dict.fromkeys(("uyvy", "yuv422"), (2, cv2.COLOR_YUV2RGB_UYVY)),
    "bayer_rggb8": (1, cv2.COLOR_BayerRGGB2RGB),
    "bayer_bggr8": (1, cv2.COLOR_BayerBGGR2RGB),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGBRG2RGB),
    "bayer_grbg8": (1, cv2.COLOR_BayerGRBG2RGB),
}
"""Bytes a pixel, and the conversion to RGB."""


def decode_image(message: Any) -> Pixels:
    if not hasattr(message, "encoding"):
        try:
            return read_rgb(BytesIO(message.data))
        except InputError:
            raise BadMessage(f"a compressed picture ('{message.format}') is not a whole JPEG or PNG") from None
    if message.encoding.lower() not in _ENCODINGS:
        raise BadMessage(f"a picture is '{message.encoding}'; have the driver send one of {', '.join(_ENCODINGS)}")
    size, conversion = _ENCODINGS[message.encoding.lower()]
    height, width = message.height, message.width
    if min(height, width) < 2 or height * width > MAX_PIXELS or (size == 2 and width % 2):
        raise BadMessage(f"a '{message.encoding}' picture cannot be {width} x {height}")
    row_bytes = max(message.step, width * size)
    if (height - 1) * row_bytes + width * size > len(message.data):
        raise BadMessage(f"a picture's {len(message.data)} bytes do not hold the {width} x {height} that it announces")
    pixels = np.ascontiguousarray(np.ndarray((height, width, size), np.uint8, message.data, 0, (row_bytes, size, 1)))
    return pixels if conversion is None else np.asarray(cv2.cvtColor(pixels, conversion), np.uint8)


def info_topic_of(image_topic: str) -> str:
    """Beside the picture's, as `image_transport` has it."""
    namespace, slash, _ = image_topic.removesuffix("/compressed").rpartition("/")
    return f"{namespace}{slash}camera_info"


def is_rectified(image_topic: str) -> bool:
    return "rect" in image_topic.removesuffix("/compressed").rpartition("/")[2].split("_")


def colour_topics(topics: list[str]) -> list[str]:
    """Without depth pictures, and without the compressed twin of a raw topic."""
    return [
        topic
        for topic in topics
        if "depth" not in topic.lower() and not (topic.endswith("/compressed") and topic.rpartition("/")[0] in topics)
    ]
