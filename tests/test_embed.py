"""Tiny models with random weights stand in for pretrained ones, so nothing is downloaded."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import save_file

import monge
from monge.embed import ImageEmbedder, TextEmbedder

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


T = transformers
PICTURES = [Image.fromarray(each) for each in np.random.default_rng(0).integers(0, 256, (3, 8, 8, 3), np.uint8)]
TEXTS = ["red cat", "green dog blue cow", "cow"]
VISION = {"image_size": 8, "patch_size": 2, "intermediate_size": 16, **SIZE}
TEXT = {"vocab_size": 11, "intermediate_size": 16, "max_position_embeddings": 12, "eos_token_id": 3, **SIZE}
TOWERS = {"vision_config": VISION, "text_config": TEXT}
STAGES = {"hidden_sizes": [8, 16], "depths": [1, 1]}


def saved(model, folder, models):
    for each in models:
        shutil.copytree(each, folder, dirs_exist_ok=True)  # for the tokenizer and the processor
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    model.eval().save_pretrained(folder)
    return str(folder)


def pixel_values(folder):
    return T.AutoImageProcessor.from_pretrained(folder)(PICTURES, return_tensors="pt")["pixel_values"]


def unit(vectors):
    return torch.nn.functional.normalize(vectors, dim=1).detach().numpy()


CLASSIFIERS = {
    "swin": lambda: T.SwinConfig(image_size=8, patch_size=2, embed_dim=8, depths=[1], num_heads=[2], window_size=2),
    "vit": lambda: T.ViTConfig(**VISION),
    "deit": lambda: T.DeiTConfig(architectures=["DeiTForImageClassification"], **VISION),
    "beit": lambda: T.BeitConfig(**VISION),
    "ijepa": lambda: T.IJepaConfig(**VISION),
    "resnet": lambda: T.ResNetConfig(embedding_size=8, **STAGES),
    "convnext": lambda: T.ConvNextConfig(num_stages=2, **STAGES),
}


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_an_image_gets_the_vector_that_the_models_classifier_reads(kind, models, tmp_path):
    model, read = T.AutoModelForImageClassification.from_config(CLASSIFIERS[kind]()), []
    folder = saved(model, tmp_path, models)
    model.classifier.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0].flatten(1)))
    model(pixel_values(folder))
    assert ImageEmbedder(folder)(PICTURES) == pytest.approx(read[0].detach().numpy(), abs=1e-5)


def test_a_masked_autoencoder_sees_the_whole_image(models, tmp_path):
    folder = saved(T.ViTMAEModel(T.ViTMAEConfig(**VISION)), tmp_path, models)
    whole = T.ViTMAEModel.from_pretrained(folder, mask_ratio=0.0)(pixel_values(folder)).last_hidden_state[:, 0]
    embed = ImageEmbedder(folder)
    assert embed(PICTURES) == pytest.approx(whole.detach().numpy(), abs=1e-5)
    assert np.array_equal(embed(PICTURES), embed(PICTURES))


@pytest.mark.parametrize("kind", ["CLIP", "Siglip"])
def test_models_of_images_and_text_give_their_features(kind, models, tmp_path):
    model = T.AutoModel.from_config(getattr(T, f"{kind}Config")(**TOWERS))
    folder = saved(model, tmp_path, models)
    tokens = T.AutoTokenizer.from_pretrained(folder)(TEXTS, padding="max_length", max_length=12, return_tensors="pt")
    own = model(tokens["input_ids"], pixel_values(folder), tokens["attention_mask"])
    assert unit(torch.tensor(ImageEmbedder(folder)(PICTURES))) == pytest.approx(unit(own.image_embeds), abs=1e-5)
    assert TextEmbedder(folder)(TEXTS) == pytest.approx(unit(own.text_embeds), abs=1e-5)


def test_half_of_clip_keeps_its_projection(models, tmp_path):
    model = T.CLIPVisionModelWithProjection(T.CLIPVisionConfig(projection_dim=5, **VISION))
    folder = saved(model, tmp_path, models)
    own = model(pixel_values(folder)).image_embeds.detach().numpy()
    assert ImageEmbedder(folder)(PICTURES) == pytest.approx(own, abs=1e-5)


def test_a_model_without_an_embedding_or_with_missing_weights_is_refused(models, tmp_path):
    detector = T.YolosForObjectDetection(T.YolosConfig(**VISION | {"image_size": [8, 8]}))
    with pytest.raises(ValueError, match="no embedding of a whole image"):
        ImageEmbedder(saved(detector, tmp_path, models))
    saved(T.ViTModel(T.ViTConfig(**VISION)), tmp_path, models)
    T.ViTConfig(**VISION | {"num_hidden_layers": 2}).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="would be random"):
        ImageEmbedder(str(tmp_path))


def sentence_model(folder, models, pooling, *later):
    shutil.copytree(models[0], folder, dirs_exist_ok=True)
    modules = [{"path": "", "type": "sentence_transformers.models.Transformer"}]
    for k, (kind, settings) in enumerate([("Pooling", pooling), *later], 1):
        modules.append({"path": f"{k}_{kind}", "type": f"sentence_transformers.models.{kind}"})
        (folder / f"{k}_{kind}").mkdir()
        (folder / f"{k}_{kind}" / "config.json").write_text(json.dumps(settings))
    (folder / "modules.json").write_text(json.dumps(modules))
    return str(folder)


def token_vectors(folder, texts=TEXTS):
    model, tokenizer = T.AutoModel.from_pretrained(folder), T.AutoTokenizer.from_pretrained(folder)
    return [model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0] for text in texts]


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda x: x[0]),
        ({"pooling_mode_max_tokens": True}, lambda x: x.amax(0)),
        ({"pooling_mode": "lasttoken"}, lambda x: x[-1]),
        ({"pooling_mode_weightedmean_tokens": True}, lambda x: torch.arange(1.0, len(x) + 1) @ x),
        (
            {"pooling_mode_mean_sqrt_len_tokens": True, "pooling_mode_max_tokens": True},
            lambda x: torch.cat([x.amax(0), x.sum(0) / len(x) ** 0.5]),
        ),
    ],
)
def test_a_sentence_model_pools_in_its_own_way(pooling, pool, models, tmp_path):
    folder = sentence_model(tmp_path, models, pooling)
    own = torch.stack([pool(each) for each in token_vectors(folder)])
    assert TextEmbedder(folder)(TEXTS) == pytest.approx(unit(own), abs=1e-5)


def test_a_sentence_model_keeps_its_dense_layer_its_prompt_and_its_length(models, tmp_path):
    layer = torch.nn.Linear(16, 4)
    dense = {"in_features": 16, "out_features": 4, "activation_function": "torch.nn.modules.activation.Tanh"}
    folder = sentence_model(tmp_path, models, {"pooling_mode": "mean"}, ("Dense", dense), ("Normalize", {}))
    save_file(layer.state_dict(prefix="linear."), tmp_path / "2_Dense" / "model.safetensors")
    (tmp_path / "sentence_bert_config.json").write_text('{"max_seq_length": 5}')
    (tmp_path / "config_sentence_transformers.json").write_text(
        '{"prompts": {"q": "red "}, "default_prompt_name": "q"}'
    )
    states = token_vectors(folder, ["red red cat", "red green dog", "red cow"])
    own = layer(torch.stack([each.mean(0) for each in states])).tanh()
    assert TextEmbedder(folder)(TEXTS) == pytest.approx(unit(own), abs=1e-5)


@pytest.mark.parametrize(("pooling", "later"), [("mean", [("LSTM", {})]), ("attention", [])])
def test_a_sentence_model_with_unknown_parts_is_refused(pooling, later, models, tmp_path):
    with pytest.raises(ValueError, match="cannot be used"):
        TextEmbedder(sentence_model(tmp_path, models, {"pooling_mode": pooling}, *later))


def test_an_earlier_model_file_keeps_the_mean_that_it_was_fitted_on(models, tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (60, 4, 4), np.uint8)
    folder = sentence_model(tmp_path / "text", models, {"pooling_mode": "cls"})
    (tmp_path / "text" / "modules.json").rename(tmp_path / "later")
    model = monge.fit(images, captions=sentences(WORDS, 0), text_model=folder, steps=1)
    before = model.sample(2, given="red cat", seed=0)
    (tmp_path / "later").rename(tmp_path / "text" / "modules.json")
    description, tensors = model.to_saved()
    del description["text"]["by_mean"]
    assert np.array_equal(model.from_saved(description, tensors, "cpu").sample(2, given="red cat", seed=0), before)
