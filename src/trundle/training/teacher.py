"""What a vision transformer makes of each picture. It is too slow for the robot, but knows more than labels show."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from trundle.errors import InputError
from trundle.training.augment import FEATURE_STRIDE, Views
from trundle.training.device import DEVICE, half_precision

_KEPT_CHANNELS, _PICTURES_FOR_AXES = 128, 48


@torch.no_grad()
def teachers_features(source: str, views: Views, say: Callable[[str], None]) -> Tensor:
    """[picture, channel, row, column], on the main axes. `source` is a DINOv2's Hugging Face repository or folder.

    Each picture is read once, and its features are moved with each view: to read every view would triple the time.
    """
    encoder = _pretrained(source).to(DEVICE)
    rows, columns = (side // FEATURE_STRIDE for side in (views.framing.height, views.framing.width))
    size = [count * encoder.config.patch_size for count in (rows, columns)]

    def tokens_of(index: int) -> Tensor:
        with half_precision():
            image = functional.interpolate(views.whole(index), size, mode="bilinear")
            return encoder(image).last_hidden_state[0, 1:].float()

    say(f"The teacher is reading {len(views)} pictures.")
    some = torch.cat([tokens_of(index) for index in range(0, len(views), len(views) // _PICTURES_FOR_AXES + 1)])
    mean, axes = some.mean(0), torch.linalg.eigh(some.T.cov()).eigenvectors[:, -_KEPT_CHANNELS:]
    features = torch.stack([((tokens_of(index) - mean) @ axes).half() for index in range(len(views))])
    return features.reshape(len(views), rows, columns, -1).permute(0, 3, 1, 2)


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
