"""A vision transformer with a light decoder: too slow for the robot, but it knows more than the data shows."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from trundle.errors import InputError
from trundle.training.network import Merge, Residual

_LAYERS_READ = 4


class Teacher(nn.Module):
    def __init__(self, source: str, class_count: int) -> None:
        """`source` is a DINOv2's Hugging Face repository or folder."""
        super().__init__()
        self.encoder = _pretrained(source)
        self.width: int = self.encoder.config.hidden_size
        self.read = nn.Sequential(nn.Conv2d(_LAYERS_READ * self.width, 256, 1), nn.BatchNorm2d(256), nn.ReLU())
        self.by4 = nn.Sequential(nn.Conv2d(3, 32, 7, 2, 3), nn.BatchNorm2d(32), nn.ReLU(), Residual(32, 32, 2))
        self.by8 = Residual(32, 64, 2)
        self.merge8, self.merge4, self.head = Merge(256, 64, 128), Merge(128, 32, 64), nn.Conv2d(64, class_count, 1)

    def forward(self, image: Tensor) -> Tensor:
        return self.with_features(image)[0]

    def with_features(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Scores, and what the encoder makes of each 16 pixels."""
        rows, columns = (side // 16 for side in image.shape[2:])
        patch = self.encoder.config.patch_size
        fitted = functional.interpolate(image, (rows * patch, columns * patch), mode="bilinear")
        states = self.encoder(fitted, output_hidden_states=True).hidden_states
        read = [states[round((len(states) - 1) * (k + 1) / _LAYERS_READ)] for k in range(_LAYERS_READ)]
        tokens = torch.cat([self.encoder.layernorm(each[:, 1:]) for each in read], 2)
        features, by4 = tokens.reshape(len(image), rows, columns, -1).permute(0, 3, 1, 2), self.by4(image)
        scores = self.head(self.merge4(self.merge8(self.read(features), self.by8(by4)), by4))
        return functional.interpolate(scores.float(), scale_factor=4.0, mode="bilinear"), features[:, -self.width :]


def _pretrained(source: str) -> Any:
    from transformers import AutoModel, logging  # It takes seconds to import.

    logging.disable_progress_bar()
    try:
        encoder = AutoModel.from_pretrained(source, dtype=torch.float32, use_safetensors=True, trust_remote_code=False)
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot use the teacher '{source}' ({cause}). Give a DINOv2's repository or folder."
        ) from None
    if encoder.config.model_type != "dinov2":
        raise InputError(f"The teacher '{source}' is a {encoder.config.model_type}. Give a DINOv2.")
    return encoder
