"""Benchmarks of models of images: an outside judge's figures, beside a VAE and a Wasserstein GAN given the same time.

Each suite also writes its unselected contact sheets to the docs.
"""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np

import monge
from benchmarks import captions, page, vae
from benchmarks.image_judge import FASHION, judge, read
from benchmarks.suites import Options
from monge.files.write_images import write_sheet

_ACROSS = 20


def _sheet(name: str, images: np.ndarray, columns: int = _ACROSS) -> None:
    write_sheet(images.reshape(-1, *images.shape[-2:], 1), page.PICTURES / f"{name}.png", columns)


def _timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def _rivals(name: str, other: str, options: Options) -> Iterator[list[str]]:
    if not (options.data and FASHION.exists()):
        return
    from sklearn.metrics import roc_auc_score

    referee, short = judge(name, options.data), name.split("-")[0].lower()
    data, rows = (referee.train, referee.train_labels), np.repeat(np.arange(10), _ACROSS)
    yield ["", "fit", "read as asked", "spread", "nearness", "excess", "10,000 samples", "posterior", "strangers"]

    def cells(figures: dict[str, float]) -> list[str]:
        return [
            f"{figures['read']:.1%}",
            f"{figures['spread']:.3f}",
            f"{figures['nearness']:.3f}",
            f"{figures['excess']:.3f}",
        ]

    def judged(title: str, model, seconds: float) -> list[str]:
        images, drawing = _timed(lambda: model.sample(given=referee.labels, seed=options.seed))
        return [title, f"{seconds:.0f} s", *cells(referee.figures(images)), page.duration(drawing)]

    read_right, spread, _, excess = cells(referee.figures(referee.real(9)))
    yield [f"real training images (noise floor {referee.floor:.2f})", "", read_right, spread, "", excess, "", "", ""]
    model, seconds = _timed(lambda: monge.fit(*data, seed=options.seed))
    chances, reading = _timed(lambda: model.posterior(referee.test))
    scores = np.concatenate([model.score(each) for each in (referee.test, read(other, options.data)[2])])
    areas = [roc_auc_score(np.arange(20_000) >= 10_000, -scores[key]) for key in ("p_value", "log_density")]
    flags = [each.mean() for each in np.split(scores["unusual"], 2)]
    posterior = f"{(chances.argmax(1) == referee.labels).mean():.2%} in {page.duration(reading)}"
    strangers = "AUC {:.4f} ({:.3f} by density alone); flags {:.1%} of its own and {:.1%} of them".format(
        *areas, *flags
    )
    yield [*judged("closed loop and flow", model, seconds), posterior, strangers]
    _sheet(short, model.sample(given=rows, seed=options.seed))
    references = referee.test[:5]
    variations = [model.sample(_ACROSS - 1, given=each, seed=options.seed + k) for k, each in enumerate(references)]
    _sheet(f"{short}_variations", np.concatenate([references[:, None], variations], 1))

    gan, taken = _timed(lambda: monge.fit(*data, method="wgan", seed=options.seed, steps=10**9, seconds=seconds / 0.95))
    yield [*judged("Wasserstein GAN", gan, taken), "", ""]
    peer, taken = _timed(lambda: vae.fit(*data, seconds, options.seed))
    yield [*judged("conditional VAE", peer, taken), "", ""]
    _sheet(
        f"{short}_peers",
        np.stack([each.sample(given=np.tile(np.arange(10), 6), seed=options.seed) for each in (gan, peer)]),
    )


def texts(options: Options) -> Iterator[list[str]]:
    """The model gets captions and no labels, and no image of the unseen combinations."""
    if not options.data:
        return
    referee, unseen = judge("MNIST", options.data), captions.UNSEEN_COMBINATIONS

    def is_unseen(rows: np.ndarray) -> np.ndarray:
        return (rows[:, None] == unseen).all(2).any(1)

    traits = captions.traits(referee.train, referee.train_labels, referee.train)
    kept, seen = ~is_unseen(traits), captions.COMBINATIONS[~is_unseen(captions.COMBINATIONS)]
    written = captions.write(traits[kept], captions.SEEN_FORMS, options.seed)
    model = monge.fit(referee.train[kept], captions=written, seed=options.seed)
    yield ["", "all three", "digit", "slant", "thickness"]
    cases = {
        "seen combinations, seen wordings": (seen, captions.SEEN_FORMS),
        "unseen wordings": (seen, captions.UNSEEN_FORMS),
        "unseen combinations": (unseen, captions.SEEN_FORMS),
        "both unseen": (unseen, captions.UNSEEN_FORMS),
        "traits in words that no caption has": (
            seen,
            captions.SEEN_FORMS,
            captions.UNSEEN_SLANTS,
            captions.UNSEEN_WEIGHTS,
        ),
    }
    for title, (combinations, forms, *words) in cases.items():
        wanted = np.resize(combinations, (2000, 3))
        images = model.sample(given=captions.write(wanted, forms, options.seed + 1, *words), seed=options.seed)
        right = captions.traits(images, referee.read(images)[1], referee.train) == wanted
        yield [title, *(f"{share:.1%}" for share in (right.all(1).mean(), *right.mean(0)))]
    wanted = np.array(
        [(digit, *traits) for _, *traits in captions.COMBINATIONS[:9] for digit in np.repeat(range(10), 2)]
    )
    _sheet("captions", model.sample(given=captions.write(wanted, captions.UNSEEN_FORMS, 0), seed=options.seed))


TABLES = {
    "digits": partial(_rivals, "MNIST", "Fashion-MNIST"),
    "fashion": partial(_rivals, "Fashion-MNIST", "MNIST"),
    "captions": texts,
}
