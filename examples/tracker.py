"""A tracker's association step: `max_cost` lets a track miss a frame, and a detection start a new track."""

import sys

import numpy as np
from matplotlib.figure import Figure

import monge

rng = np.random.default_rng(3)
starts = rng.random((8, 2)) * (100, 40)
speeds = (rng.random((8, 2)) * (100, 40) - starts) / 40

tracks = []  # a track is a list of (frame, x, y)


def predict(track, frame):
    first, last = np.array(track[max(len(track) - 5, 0)]), np.array(track[-1])
    return last[1:] + (last - first)[1:] / max(last[0] - first[0], 1) * (frame - last[0])


for frame in range(40):
    walkers = starts + frame * speeds + rng.normal(0, 0.15, starts.shape)
    detections = np.r_[walkers[rng.random(8) < 0.9], rng.random((1, 2)) * (100, 40)]  # some missed, and one false
    alive = [track for track in tracks if frame - track[-1][0] <= min(len(track), 4)]
    expected = np.reshape([predict(track, frame) for track in alive], (-1, 2))

    result = monge.assign(monge.Points(expected, detections, "euclidean"), max_cost=3)

    for row, col in zip(*result, strict=True):
        alive[row].append((frame, *detections[col]))
    tracks += [[(frame, *detections[col])] for col in result.unmatched_cols]

figure = Figure((8, 3.4), layout="constrained")
axes = figure.subplots(subplot_kw={"aspect": 1, "xticks": [], "yticks": []})
for track in tracks:
    axes.plot(*np.array(track).T[1:], *((".-",) if len(track) > 3 else ("x",)), color=None if len(track) > 3 else "0.7")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "tracker.png", dpi=110)
print(f"Found {sum(len(track) > 3 for track in tracks)} tracks of 8 walkers.")
