"""Pretrained encoders, each of which gives its own embedding or is refused."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor

from monge.arrays import Array
from monge.embed.sentences import SentenceModules
from monge.errors import InputError
from monge.progress import Progress

_TEXTS_AT_ONCE = 32
_MOST_TOKENS = 512
_INPUTS = {"images": "pixel_values", "text": "input_ids"}
_EXAMPLES = {"images": "facebook/dinov2-small", "text": "sentence-transformers/all-MiniLM-L6-v2"}
_UNUSED_WEIGHTS = {"pooler", "mask_token", "num_batches_tracked", "decoder"}  # that a model's files may lack

# By `model_type`: those whose classifiers read something else than their pooler's output.
_BY_CLASS_TOKEN = {"deit", "pvt", "vit", "vit_mae", "vit_msn"}
_BY_MEAN_TOKEN = {"ijepa"}
_BY_MEAN_OF_MAP = {"poolformer", "segformer", "swiftformer"}
_TEXT_TOWERS = {"clip_text_model", "siglip_text_model"}  # halves of models of images and text


class ImageEmbedder:
    """Gives the vector that a model's own classifier, or its half for text, would get for each picture."""

    def __init__(self, name: str) -> None:
        with _refusing(name, "images"):
            self.model, self._has_pooler = _load(name, "images")
            self.prepare = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
            if self([Image.new("RGB", (224, 224))]).ndim != 2:
                raise InputError("it gives no one vector for an image")

    def __call__(self, pictures: Sequence[Image.Image]) -> Array:
        inputs = dict(self.prepare(list(pictures), return_tensors="pt").to(self.model.device))
        with torch.inference_mode(), torch.autocast(self.model.device.type, enabled=False):
            return np.array(self._embedded(inputs).cpu().numpy())

    def _embedded(self, inputs: dict[str, Tensor]) -> Tensor:
        model, kind = self.model, self.model.config.model_type
        if _has_two_towers(model):
            return model.get_image_features(**inputs).pooler_output
        if kind == "vit_mae":  # which would hide most patches, and shuffle the others
            model.config.mask_ratio = 0.0
            in_order = torch.arange(model.embeddings.patch_embeddings.num_patches, device=model.device)
            inputs["noise"] = in_order.expand(len(inputs["pixel_values"]), -1)
        output = model(**inputs)
        if "image_embeds" in output:
            return output.image_embeds
        if kind in _BY_CLASS_TOKEN:
            return output.last_hidden_state[:, 0]
        if kind in _BY_MEAN_TOKEN:
            return output.last_hidden_state.mean(1)
        if kind in _BY_MEAN_OF_MAP:
            return output.last_hidden_state.mean((2, 3))
        if "pooler_output" not in output or not self._has_pooler:
            raise InputError("it has no embedding of a whole image")
        return output.pooler_output.squeeze((-1, -2) if output.pooler_output.ndim == 4 else ())


class TextEmbedder:
    """Gives a sentence model's own embedding, or the mean of a plain model's token vectors, at unit length.

    Args:
        by_mean: Take the mean whatever the model's own modules are, as earlier model files need.
    """

    def __init__(self, name: str, by_mean: bool = False) -> None:
        with _refusing(name, "text"):
            self.model, _ = _load(name, "text")
            self.modules = SentenceModules() if by_mean else SentenceModules.of(name, self.model.device)
            self.prepare = transformers.AutoTokenizer.from_pretrained(
                name, trust_remote_code=False, padding_side="right"
            )
            self.prepare.pad_token = self.prepare.pad_token or self.prepare.eos_token
            positions = getattr(self.model.config.get_text_config(), "max_position_embeddings", _MOST_TOKENS)
            self.longest = self.modules.most_tokens or min(self.prepare.model_max_length, positions, _MOST_TOKENS)
            if self(["a"]).ndim != 2:
                raise InputError("it gives no one vector for a text")

    def __call__(self, texts: Sequence[str], progress: Progress | None = None) -> Array:
        order = np.argsort([len(text) for text in texts], kind="stable")  # like lengths need little padding
        parts = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            if progress:
                progress("Embedding text", start, len(texts))
            batch = [self.modules.prompted(texts[place]) for place in order[start : start + _TEXTS_AT_ONCE]]
            with torch.inference_mode(), torch.autocast(self.model.device.type, enabled=False):
                parts.append(torch.nn.functional.normalize(self._embedded(batch), dim=1).cpu().numpy())
        return np.concatenate(parts)[np.argsort(order)]

    def _embedded(self, texts: list[str]) -> Tensor:
        model = self.model
        is_tower = _has_two_towers(model) or model.config.model_type in _TEXT_TOWERS
        padding = "max_length" if is_tower else "longest"  # SigLIP reads the last position, padded or not
        tokens = self.prepare(texts, padding=padding, truncation=True, max_length=self.longest, return_tensors="pt")
        tokens = tokens.to(model.device)
        if _has_two_towers(model):
            return model.get_text_features(**tokens).pooler_output
        output = (model.get_encoder() if model.config.is_encoder_decoder else model)(**tokens)
        if is_tower:
            return output["text_embeds" if "text_embeds" in output else "pooler_output"]
        return self.modules.embedded(output.last_hidden_state, tokens["attention_mask"])


@contextmanager
def _refusing(name: str, data: str) -> Iterator[None]:
    """Whatever goes wrong in loading a model and trying it once means that it is not one that we can use."""
    try:
        yield
    except Exception as error:  # transformers, its hub and safetensors each have errors of their own
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The model {name!r} cannot be used ({cause}). Name a Hugging Face model for {data}, such as "
            f"{_EXAMPLES[data]}, or a folder that holds one."
        ) from error


def _load(name: str, data: str) -> tuple[Any, bool]:
    """A model for "images" or "text", and whether its pooler was trained. Only safetensors load, and never code."""
    transformers.utils.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    saved_as = (config.architectures or [""])[0]
    is_part = saved_as.endswith(("WithProjection", "EncoderModel"))  # AutoModel would drop a layer, or add a decoder
    loader = getattr(transformers, saved_as) if is_part else transformers.AutoModel
    model, loading = loader.from_pretrained(
        name,
        config=config,
        use_safetensors=True,
        trust_remote_code=False,
        dtype=torch.float32,
        output_loading_info=True,
    )
    if model.main_input_name != _INPUTS[data] and not _has_two_towers(model):
        raise InputError(f"it does not take {data}")
    missing = sorted(loading["missing_keys"])
    if needed := [key for key in missing if _UNUSED_WEIGHTS.isdisjoint(key.split("."))]:
        raise InputError(f"its files lack weights such as {needed[0]}, which would be random")
    model.to("cuda" if torch.cuda.is_available() else "cpu").eval()
    return model, not any("pooler" in key for key in missing)


def _has_two_towers(model: Any) -> bool:
    """Whether it embeds both images and text, as CLIP and SigLIP do."""
    return hasattr(model, "get_image_features") and hasattr(model, "get_text_features")
