"""A rolled-up sheet in 20 columns, with noise: fine scales see the noise, and the estimate sees the sheet."""

import sys

import numpy as np

import monge
from monge.report.dimension import as_text, save_plot

rng = np.random.default_rng(0)
turn, height = rng.uniform([5, 0], [14, 21], (5000, 2)).T
sheet = np.c_[turn * np.cos(turn), height, turn * np.sin(turn)]
x = np.pad(sheet, ((0, 0), (0, 17))) + rng.normal(0, 0.2, (5000, 20))

found = monge.dimension(x)
print(as_text(found))
save_plot(found, sys.argv[1] if len(sys.argv) > 1 else "noisy_roll.png")
