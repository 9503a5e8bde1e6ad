"""`monge.dimension` against scikit-dimension: error, coverage and time."""

import contextlib
import io
import time
import warnings
from functools import cache

import numpy as np

import monge
from benchmarks import page
from benchmarks.manifolds import PRACTICE, UNSEEN, with_noise

ROWS = 2500
NOISE = 0.05
LOCAL_PATCHES = 20
DANCO_MOST = 100  # dimensions that DANCo is calibrated for
PLAIN_PEERS = ("CorrInt", "FisherS", "GRIDE", "KNN", "MADA", "MLE", "MOM", "TLE", "TwoNN")
PCA_RULES = ("FO", "Fan", "maxgap", "ratio", "participation_ratio", "Kaiser", "broken_stick", "Minka", "KN")


def standard(seed):
    from skdim.datasets import BenchmarkManifolds

    manifolds = BenchmarkManifolds(random_state=seed)
    return {name: (manifolds.truth["Intrinsic Dimension"][name], x) for name, x in manifolds.generate(n=ROWS).items()}


def drawn(shapes, seed, rows=ROWS, noise=0.0):
    rng = np.random.default_rng(seed)
    return {name: (d, with_noise(rng, draw(rng, rows).reshape(rows, -1), noise)) for name, (d, draw) in shapes.items()}


@cache
def danco_calibration():
    """DANCo's simulations depend on the number of rows only, so one set serves every manifold."""
    from skdim.id import DANCo

    x = np.random.default_rng(0).normal(size=(ROWS, DANCO_MOST))
    return DANCo(random_state=0).fit(x).calibration_data_


def peer_estimates(x):
    from scipy.spatial.distance import cdist
    from skdim import id as peers

    most = min(x.shape[1], DANCO_MOST)
    patches = x[np.argsort(cdist(x[np.random.default_rng(0).choice(len(x), LOCAL_PATCHES)], x))[:, 1:101]]
    fits = {name: lambda name=name: [getattr(peers, name)().fit(x)] for name in PLAIN_PEERS}
    fits |= {
        "MiND_ML": lambda: [peers.MiND_ML(D=x.shape[1]).fit(x)],  # by default it stops at 10
        "DANCo": lambda: [peers.DANCo(D=most, calibration_data=danco_calibration()).fit(x)],
        "DANCoFit": lambda: [peers.DANCo(D=most, ver="DANCoFit").fit(x)],
        "ESS": lambda: [peers.ESS(random_state=0).fit_once(patch) for patch in patches],
    }
    for rule in PCA_RULES:
        fits[f"lPCA ({rule})"] = lambda rule=rule: [peers.lPCA(ver=rule).fit(x)]
        fits[f"local lPCA ({rule})"] = lambda rule=rule: [peers.lPCA(ver=rule).fit(patch) for patch in patches]
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        return {name: float(np.mean([each.dimension_ for each in fit()])) for name, fit in fits.items()}


def accuracy(manifolds):
    """A row for each manifold, with the three peers that do best on them all, and then the mean errors."""
    truths = np.array([d for d, _ in manifolds.values()])
    ours = [monge.dimension(x) for _, x in manifolds.values()]
    theirs = [peer_estimates(x) for _, x in manifolds.values()]
    estimates = {name: np.array([each[name] for each in theirs]) for name in theirs[0]}
    estimates["monge"] = np.array([found.estimate for found in ours])
    errors = {name: np.nanmean(np.abs(values / truths - 1)) for name, values in estimates.items()}  # a failure is free
    best = sorted(theirs[0], key=errors.get)[:3]
    yield ["", "columns", "truth", "monge", "interval", *best]
    for k, (name, (d, x)) in enumerate(manifolds.items()):
        low, high = ours[k].interval
        interval = f"{low:g} to {high:g}" if low <= d <= high else f"**{low:g} to {high:g}**"
        lost = abs(ours[k].estimate - d) > abs(estimates[best[0]][k] - d) + 0.05
        estimate = f"**{ours[k].estimate:.1f}**" if lost else f"{ours[k].estimate:.1f}"
        yield [name, str(x.shape[1]), str(d), estimate, interval, *(f"{estimates[peer][k]:.1f}" for peer in best)]
    yield ["*mean relative error*", "", "", f"{errors['monge']:.1%}", "", *(f"{errors[peer]:.1%}" for peer in best)]


def coverage(options):
    yield ["rows", "noise", "mean relative error", "intervals that hold the truth", "mean width", "“too few rows”"]
    for rows in (100, 500, ROWS):
        for noise in (0, NOISE, 0.2):
            cases = [case for draw in range(1, 4) for case in drawn(UNSEEN, options.seed + draw, rows, noise).values()]
            truths, found = np.array([d for d, _ in cases]), [monge.dimension(x) for _, x in cases]
            low, high = np.array([each.interval for each in found]).T
            error = np.abs([each.estimate for each in found] / truths - 1).mean()
            held, width = ((low <= truths) & (truths <= high)).sum(), ((high - low) / truths).mean()
            few = sum(each.too_few_rows for each in found)
            yield [f"{rows:,}", f"{noise:.0%}", f"{error:.1%}", f"{held} of {len(cases)}", f"{width:.0%}", str(few)]


def seconds(function, x):
    start = time.perf_counter()
    function(x)
    return time.perf_counter() - start


def from_cold(x):
    """A call that reuses no simulation of an earlier one."""
    from monge.structure.dimension.neighbours import _round

    _round.cache_clear()
    monge.dimension(x)


def speed(options):
    from skdim.id import DANCo

    manifolds = sorted((x for _, x in standard(options.seed).values()), key=lambda x: x.shape[1])[::2]
    contenders = {
        "monge": from_cold,
        "DANCo": lambda x: DANCo(random_state=0).fit(x),
        "DANCoFit": lambda x: DANCo(ver="DANCoFit").fit(x),
    }
    for function in contenders.values():
        function(manifolds[0])  # loads and compiles
    times = np.array([[seconds(function, x) for function in contenders.values()] for x in manifolds])
    widths = np.array([x.shape[1] for x in manifolds])
    yield ["columns", "manifolds", "monge", "DANCo", "speed over it", "DANCoFit", "speed over it"]
    groups = {"up to 10": widths <= 10, "11 to 30": (widths > 10) & (widths <= 30), "over 30": widths > 30}
    for name, chosen in (groups | {"*all*": widths > 0}).items():
        ours, *theirs = times[chosen].mean(axis=0)
        cells = [cell for each in theirs for cell in (page.duration(each), page.times(each / ours, 10))]
        yield [name, str(chosen.sum()), page.duration(ours), *cells]


def growth(options):
    rng = np.random.default_rng(options.seed)
    yield ["10 dimensions, bent", "time", "estimate"]
    for rows, columns in (2500, 64), (1_000_000, 64), (60_000, 784), (2000, 50_000):
        x = np.tanh(rng.standard_normal((rows, 10), np.float32) @ rng.standard_normal((10, columns), np.float32) / 3)
        start = time.perf_counter()
        found = monge.dimension(x)
        yield [f"{rows:,} × {columns:,}", page.duration(time.perf_counter() - start), f"{found.estimate:.1f}"]


TABLES = {
    "dimension-standard": lambda options: accuracy(standard(options.seed)),
    "dimension-practice": lambda options: accuracy(drawn(PRACTICE, options.seed)),
    "dimension-unseen": lambda options: accuracy(drawn(UNSEEN, options.seed)),
    "dimension-noisy": lambda options: accuracy(drawn(UNSEEN, options.seed, noise=NOISE)),
    "dimension-coverage": coverage,
    "dimension-speed": speed,
    "dimension-growth": growth,
}
