"""Fit cats and dogs, then go both ways: draw points for a label, and find the label of a point.

Needs PyTorch.
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import monge

random = np.random.default_rng(0)
cats, dogs = random.normal([-0.8, -0.6], 0.55, (10_000, 2)), random.normal([0.9, 0.7], 0.75, (10_000, 2))
seconds = float(sys.argv[2]) if len(sys.argv) > 2 else 60
model = monge.fit(np.r_[cats, dogs], np.repeat(["cat", "dog"], 10_000), seconds=seconds)

axis = np.linspace(-3.2, 3.4, 100)
grid = model.score(np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)).reshape(100, 100)
figure = Figure((9, 4.2), layout="constrained")
left, right = figure.subplots(1, 2, sharex=True, sharey=True, subplot_kw={"aspect": "equal"})
for label, colour in {"cat": "#c27500", "dog": "#08407a"}.items():
    left.scatter(*model.sample(700, given=label, seed=0).T, s=4, color=colour, alpha=0.5, label=label)
    left.contour(axis, axis, np.exp(grid[f"log_density({label})"]), [0.02, 0.1, 0.2], colors=colour, linewidths=1)
left.legend(loc="lower right", markerscale=3, frameon=False)
left.set_title("Samples and p(x | label)")

shades = right.pcolormesh(axis, axis, np.ma.array(grid["p(dog)"], mask=grid["unusual"]), cmap="cividis_r")
figure.colorbar(shades, label="p(dog | x)")
right.set(title="p(label | x), and grey where x is unusual", facecolor="#eeeeee")
for point in ([0, 0], [-2.5, 2]):
    (score,) = model.score(point)
    words = f"dog: {score['p(dog)']:.0%}{', but unusual' * bool(score['unusual'])}"
    right.plot(*point, "o", color="black", markeredgecolor="white")
    right.annotate(words, point, (8, 10), textcoords="offset points", bbox={"color": "white", "boxstyle": "round"})
    print(f"At {point}, {words}.")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "conditions.png", dpi=110)
