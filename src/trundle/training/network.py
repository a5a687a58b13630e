"""The segmentation network: ResNet18 without its last stage, a thin context stage and a light decoder.

Every layer is one that DLA takes: context comes from dilation, not global pooling, and every resize is by a whole
factor. At full width it has 3.9 million weights, against ResNet18's 11.2.
"""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from trundle.errors import InputError

STRIDE = 32
FULL_WIDTH = 64


def _convolution(inputs: int, outputs: int, size: int, stride: int = 1, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, dilation * (size // 2), dilation, bias=False)


class Residual(nn.Module):
    """Attributes have the names that ResNet checkpoints use."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.conv1, self.bn1 = _convolution(inputs, outputs, 3, stride, dilation), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = _convolution(outputs, outputs, 3, 1, dilation), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample = nn.Sequential(_convolution(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs))

    def forward(self, features: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu()))
        return torch.relu(change + self.downsample(features))


class Merge(nn.Module):
    """Joins coarse features with those of twice the resolution."""

    def __init__(self, coarse: int, fine: int, outputs: int) -> None:
        super().__init__()
        self.coarse, self.fine = _convolution(coarse, outputs, 1), _convolution(fine, outputs, 1)
        self.joint = nn.BatchNorm2d(outputs)
        self.blend = nn.Sequential(_convolution(outputs, outputs, 3), nn.BatchNorm2d(outputs), nn.ReLU())

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        doubled = functional.interpolate(coarse, scale_factor=2.0, mode="nearest")
        return self.blend(self.joint(self.coarse(doubled) + self.fine(fine)).relu())


class SegmentationNetwork(nn.Module):
    def __init__(self, class_count: int, width: int = FULL_WIDTH) -> None:
        super().__init__()
        self.conv1, self.bn1 = _convolution(3, width, 7, 2), nn.BatchNorm2d(width)
        self.layer1 = nn.Sequential(Residual(width, width), Residual(width, width))
        self.layer2 = nn.Sequential(Residual(width, 2 * width, 2), Residual(2 * width, 2 * width))
        self.layer3 = nn.Sequential(Residual(2 * width, 4 * width, 2), Residual(4 * width, 4 * width))
        self.context = nn.Sequential(Residual(4 * width, 2 * width, 2), Residual(2 * width, 2 * width, dilation=2))
        self.merge16 = Merge(2 * width, 4 * width, 2 * width)
        self.merge8 = Merge(2 * width, 2 * width, width)
        self.merge4 = Merge(width, width, max(16, width // 2))
        self.head = nn.Conv2d(max(16, width // 2), class_count, 1)
        self.imitation = nn.Sequential()
        """Filled only while it learns from a teacher."""

    def forward(self, image: Tensor) -> Tensor:
        return self.with_features(image)[0]

    def with_features(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Scores, and what it makes of each 16 pixels."""
        by4 = self.layer1(functional.max_pool2d(self.bn1(self.conv1(image)).relu(), 3, 2, 1))
        by8 = self.layer2(by4)
        by16 = self.layer3(by8)
        features = self.merge16(self.context(by16), by16)
        scores = self.head(self.merge4(self.merge8(features, by8), by4))
        return functional.interpolate(scores.float(), scale_factor=4.0, mode="bilinear"), features

    def load_backbone(self, source: str) -> set[str]:
        """Take ResNet18 weights from a safetensors file or a Hugging Face repository. Gives the names it filled."""
        try:
            weights = load_file(source if Path(source).is_file() else hf_hub_download(source, "model.safetensors"))
            weights = {name: value for name, value in weights.items() if not name.startswith(("layer4.", "fc."))}
            if self.load_state_dict(weights, strict=False).unexpected_keys:
                raise ValueError("it is not a ResNet18")
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"Cannot use the backbone '{source}' ({cause}). Give a ResNet18's repository or safetensors file, "
                f"with --width {FULL_WIDTH}, or --backbone none."
            ) from None
        return set(weights)
