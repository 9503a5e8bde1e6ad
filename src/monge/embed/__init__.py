"""Images and text to vectors, by a named Hugging Face model."""

from importlib.util import find_spec

if find_spec("torch") is None or find_spec("transformers") is None:
    raise ModuleNotFoundError(
        'Embedding needs PyTorch and transformers. Install them with `pip install "monge[embed]"`.', name="transformers"
    )

from monge.embed.models import ImageEmbedder, TextEmbedder

__all__ = ["ImageEmbedder", "TextEmbedder"]
