"""Pretrained encoders. Only safetensors weights are loaded, and never a model's own code."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL.Image import Image

from monge.arrays import Array
from monge.errors import InputError

_BATCH = 32
_LONGEST = 512  # tokens
_EXAMPLES = {"images": "facebook/dinov2-small", "text": "sentence-transformers/all-MiniLM-L6-v2"}


def _load(name: str, data: str, preparer: Any) -> tuple[Any, Any]:
    """A model for "images" or "text", on a GPU if there is one, and what prepares its input."""
    advice = f"Name a Hugging Face model for {data}, such as {_EXAMPLES[data]}, or a folder that holds one."
    transformers.utils.logging.disable_progress_bar()
    try:
        model = transformers.AutoModel.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
        )
        if model.main_input_name != ("pixel_values" if data == "images" else "input_ids"):
            raise InputError(f"it does not take {data}")
        prepare = preparer.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(f"The model {name!r} cannot be used ({str(error).splitlines()[0]}). {advice}") from error
    return model.to("cuda" if torch.cuda.is_available() else "cpu").eval(), prepare


class ImageEmbedder:
    """Gives a transformer's class token for each picture, or the mean of a convolutional network's last map."""

    def __init__(self, name: str) -> None:
        self.model, self.prepare = _load(name, "images", transformers.AutoImageProcessor)

    def __call__(self, pictures: Sequence[Image]) -> Array:
        pixels = self.prepare(list(pictures), return_tensors="pt")["pixel_values"]
        with torch.inference_mode():
            output = self.model(pixel_values=pixels.to(self.model.device))
        states = output.last_hidden_state
        return np.array((states[:, 0] if states.ndim == 3 else states.mean((2, 3))).cpu().numpy())


class TextEmbedder:
    """Gives the mean of a model's token vectors, at unit length. A text is cut after 512 tokens."""

    def __init__(self, name: str) -> None:
        self.model, self.prepare = _load(name, "text", transformers.AutoTokenizer)
        self.prepare.pad_token = self.prepare.pad_token or self.prepare.eos_token

    def __call__(self, texts: Sequence[str], progress: Callable[[str, int, int], None] | None = None) -> Array:
        order = np.argsort([len(text) for text in texts], kind="stable")  # like lengths need little padding
        encoder = self.model.get_encoder() if self.model.config.is_encoder_decoder else self.model
        longest, parts = min(self.prepare.model_max_length, _LONGEST), []
        for lo in range(0, len(texts), _BATCH):
            if progress:
                progress("Embedding text", lo, len(texts))
            batch = [texts[k] for k in order[lo : lo + _BATCH]]
            tokens = self.prepare(batch, padding=True, truncation=True, max_length=longest, return_tensors="pt")
            with torch.inference_mode():
                states = encoder(**tokens.to(self.model.device)).last_hidden_state
                summed = (states * tokens["attention_mask"][..., None]).sum(1)
                parts.append(torch.nn.functional.normalize(summed, dim=1).cpu().numpy())
        return np.concatenate(parts)[np.argsort(order)]
