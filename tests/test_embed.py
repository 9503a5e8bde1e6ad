"""Tiny models with random weights stand in for pretrained ones, so nothing is downloaded."""

import numpy as np
import pytest
import torch
import transformers

import monge
from monge.embed import TextEmbedder

WORDS = ["red", "green", "blue", "cat", "dog", "cow"]
SIZE = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    torch.manual_seed(0)
    text, images = tmp_path_factory.mktemp("text"), tmp_path_factory.mktemp("images")
    vocabulary = {word: k for k, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(text)
    transformers.BertModel(transformers.BertConfig(vocab_size=11, intermediate_size=16, **SIZE)).save_pretrained(text)
    transformers.ViTImageProcessor(size={"height": 8, "width": 8}).save_pretrained(images)
    transformers.Dinov2Model(transformers.Dinov2Config(image_size=8, patch_size=4, **SIZE)).save_pretrained(images)
    return str(text), str(images)


def sentences(words, seed):
    return [" ".join(np.random.default_rng([seed, k]).choice(words, 3 + k % 5)) for k in range(60)]


def test_a_text_has_one_vector_whatever_it_is_batched_with(models):
    embed, texts = TextEmbedder(models[0]), [*sentences(WORDS, 0), "cat " * 900]
    assert embed(texts)[7] == pytest.approx(embed(texts[7:8])[0], abs=1e-5)


def test_free_text_is_compared_beside_the_other_columns(models):
    def table(words, seed):
        return {"stars": np.arange(60) % 5, "review": [None, *sentences(words, seed)[1:]]}

    result = monge.compare(table(WORDS, 0), table(WORDS[:3], 1), embed=models[0])
    assert [(column.name, column.changed) for column in result.columns] == [("review", True), ("stars", False)]
    assert not monge.compare(table(WORDS, 0), table(WORDS, 1), embed=models[0]).changed


def test_images_are_compared_by_their_vectors(models):
    images = np.random.default_rng(0).integers(0, 256, (80, 10, 12, 3), np.uint8)
    assert monge.compare(images[:40], images[40:] // 2, embed=models[1]).changed
    assert monge.compare(images, images, embed=models[1]).distance == 0


def test_the_wrong_kind_of_model_and_pickled_weights_are_refused(models, tmp_path):
    with pytest.raises(ValueError, match="does not take text"):
        monge.compare(["a b c"], ["a b c"], embed=models[1])
    model = transformers.AutoModel.from_pretrained(models[0])
    model.config.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(ValueError, match="safetensors"):
        TextEmbedder(str(tmp_path))
