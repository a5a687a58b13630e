"""A camera's calibration, from `sensor_msgs/CameraInfo`, and the pinhole picture that it gives."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from trundle.arrays import Floats, Pixels
from trundle.errors import BadMessage
from trundle.geometry.poses import from_xyz_rpy
from trundle.sensors.measurements import Picture

_FISHEYE = ("equidistant", "fisheye")
_RADIAL = ("plumb_bob", "rational_polynomial", "radtan", "")


class Lens:
    def __init__(self) -> None:
        self._calibration: tuple[Any, ...] = ()
        self._maps: dict[tuple[int, ...], tuple[Any, Any]] = {}

    @property
    def is_calibrated(self) -> bool:
        return bool(self._calibration)

    def calibrate(self, info: Any) -> None:
        # ROS 1 names these fields in capitals.
        raw, rectified, distortion = (
            np.array(getattr(info, name if hasattr(info, "k") else name.upper())) for name in "kpd"
        )
        if not (
            np.isfinite([*raw, *rectified, *distortion]).all() and min(raw[0], raw[4], info.width, info.height) > 0
        ):
            raise BadMessage("the camera is not calibrated: its focal length or size is zero; run camera_calibration")
        if distortion.any() and (info.distortion_model not in _FISHEYE + _RADIAL or len(distortion) > 14):
            raise BadMessage(f"the distortion model '{info.distortion_model}' is unknown; use a rectified topic")
        roi = info.roi
        window = (roi.x_offset, roi.y_offset, roi.width or info.width, roi.height or info.height)
        rectified = rectified.reshape(3, 4)[:, :3] if rectified[0] > 0 else raw
        calibration = (raw.tolist(), rectified.tolist(), distortion.tolist(), info.distortion_model, window)
        if calibration != self._calibration:
            self._calibration, self._maps = calibration, {}

    def pinhole_view(self, rgb: Pixels, rectified: bool) -> tuple[Pixels, Floats]:
        """The picture without distortion, and its intrinsics. It may have been scaled since the calibration."""
        (distortion, model), size = self._calibration[2:4], rgb.shape[1::-1]
        intrinsics = self._intrinsics(size, rectified)
        if rectified or not (any(distortion) or model in _FISHEYE):
            return rgb, intrinsics
        if size not in self._maps:
            lens, terms = (cv2.fisheye, 4) if model in _FISHEYE else (cv2, 14)
            padded = np.pad(distortion, (0, 14))[:terms]
            self._maps = {
                size: lens.initUndistortRectifyMap(intrinsics, padded, np.eye(3), intrinsics, size, cv2.CV_16SC2)
            }
        straight = cv2.remap(rgb, *self._maps[size], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(straight, np.uint8), intrinsics

    def rays(self, pixels: Floats, size: tuple[int, ...], rectified: bool) -> Floats:
        """(N, 3) with z = 1, through (N, 2) pixels of a picture of that width and height."""
        (distortion, model), intrinsics = self._calibration[2:4], self._intrinsics(size, rectified)
        if rectified or not (any(distortion) or model in _FISHEYE) or not len(pixels):
            slopes = (pixels - intrinsics[:2, 2]) / intrinsics.diagonal()[:2]
        else:
            lens, terms = (cv2.fisheye, 4) if model in _FISHEYE else (cv2, 14)
            slopes = lens.undistortPoints(pixels[:, None], intrinsics, np.pad(distortion, (0, 14))[:terms])[:, 0]
        return np.column_stack([slopes, np.ones(len(slopes))])

    def _intrinsics(self, size: tuple[int, ...], rectified: bool) -> Floats:
        raw, projection, _, _, (left, top, width, height) = self._calibration
        x, y = size[0] / width, size[1] / height
        if abs(x / y - 1) > 0.05:
            raise BadMessage(f"a picture is {size[0]} x {size[1]}, but the calibration is for {width} x {height}")
        scaling = np.array([[x, 0, x * (0.5 - left) - 0.5], [0, y, y * (0.5 - top) - 0.5], [0, 0, 1]])
        return scaling @ np.reshape(projection if rectified else raw, (3, 3))


def upright(picture: Picture) -> Picture:
    """Turned by quarters until down is down, since no network knows the world on its side."""
    for _ in range(3):
        down_x, down_y = -picture.T_base_camera[2, :2]
        if down_y >= abs(down_x):
            break
        (fx, _, cx), (_, fy, cy), _ = picture.intrinsics
        intrinsics = np.array([[fy, 0, cy], [0, fx, picture.rgb.shape[1] - 1 - cx], [0, 0, 1]])
        T_base_camera = picture.T_base_camera @ from_xyz_rpy(yaw=np.pi / 2)
        picture = replace(picture, rgb=np.rot90(picture.rgb).copy(), intrinsics=intrinsics, T_base_camera=T_base_camera)
    return picture
