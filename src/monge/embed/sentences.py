"""What a model in the layout of Sentence Transformers does before and after its transformer."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers.utils import cached_file

from monge.errors import InputError

# From the token vectors and their mask, which pads on the right. Several are joined in this order.
_POOLINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cls": lambda states, mask: states[:, 0],
    "max": lambda states, mask: states.masked_fill(mask == 0, -torch.inf).amax(1),
    "mean": lambda states, mask: _mean(states, mask),
    "mean_sqrt_len": lambda states, mask: _mean(states, mask) * mask.sum(1).sqrt(),
    "weightedmean": lambda states, mask: _mean(states, mask * mask.cumsum(1)),
    "lasttoken": lambda states, mask: states[range(len(states)), mask.sum((1, 2)) - 1],
}
_ACTIVATIONS = {each.__name__: each for each in (nn.Identity, nn.Tanh, nn.ReLU, nn.GELU, nn.Sigmoid, nn.SiLU)}


@dataclass(frozen=True)
class SentenceModules:
    """The defaults are for a plain transformer."""

    poolings: list[str] = field(default_factory=lambda: ["mean"])
    layers: list[Callable[[Tensor], Tensor]] = field(default_factory=list)
    most_tokens: int | None = None
    prompt: str = ""
    lower_case: bool = False

    @classmethod
    def of(cls, name: str, device: torch.device) -> Self:
        """Raises `InputError` for a module or a setting that would change the embedding, and is not known here."""
        modules = [(each["type"].rpartition(".")[2], each["path"]) for each in _settings(name, "modules.json")]
        if not modules:
            return cls()
        kinds = [kind for kind, _ in modules]
        if kinds[:2] != ["Transformer", "Pooling"] or not set(kinds[2:]) <= {"Dense", "Normalize"}:
            raise InputError(f"its modules are {', '.join(kinds)}, and only Pooling, Dense and Normalize are known")
        pooling = _settings(name, f"{modules[1][1]}/config.json")
        general = _settings(name, "config_sentence_transformers.json")
        prompt = general["prompts"][general["default_prompt_name"]] if general.get("default_prompt_name") else ""
        if prompt and not pooling.get("include_prompt", True):
            raise InputError("it pools without its prompt")
        layers = [
            _dense(name, folder).to(device) if kind == "Dense" else nn.functional.normalize
            for kind, folder in modules[2:]
        ]
        tokens = _settings(name, "sentence_bert_config.json")
        return cls(_poolings(pooling), layers, tokens.get("max_seq_length"), prompt, tokens.get("do_lower_case", False))

    def prompted(self, text: str) -> str:
        return (self.prompt + text).lower() if self.lower_case else self.prompt + text

    def embedded(self, states: Tensor, mask: Tensor) -> Tensor:
        vectors = torch.cat([_POOLINGS[pooling](states, mask[..., None]) for pooling in self.poolings], 1)
        for layer in self.layers:
            vectors = layer(vectors)
        return vectors


def _mean(states: Tensor, weights: Tensor) -> Tensor:
    return (states * weights).sum(1) / weights.sum(1).clamp(min=1)


def _settings(name: str, file: str) -> Any:
    path = cached_file(name, file, _raise_exceptions_for_missing_entries=False)
    return json.loads(Path(path).read_bytes()) if path else {}


def _poolings(settings: dict[str, Any]) -> list[str]:
    """Some files name their poolings, and others have a flag for each."""
    named = settings.get("pooling_mode")
    flags = [key.removeprefix("pooling_mode_") for key in settings if key.startswith("pooling_mode_") and settings[key]]
    words = [named] if isinstance(named, str) else named or flags
    modes = [word.removesuffix("_tokens").removesuffix("_token") for word in words]
    if not modes or not set(modes) <= set(_POOLINGS):
        raise InputError(f"its pooling is none of {', '.join(_POOLINGS)}")
    return modes if named else sorted(modes, key=list(_POOLINGS).index)


def _dense(name: str, folder: str) -> nn.Module:
    settings = _settings(name, f"{folder}/config.json")
    activation = settings.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in _ACTIVATIONS or settings.get("use_residual"):
        raise InputError(f"its module {folder} is no plain dense layer")
    linear = nn.Linear(settings["in_features"], settings["out_features"], settings.get("bias", True), device="meta")
    weights = load_file(str(cached_file(name, f"{folder}/model.safetensors")))
    linear.load_state_dict({key.removeprefix("linear."): each.float() for key, each in weights.items()}, assign=True)
    return nn.Sequential(linear, _ACTIVATIONS[activation]())
