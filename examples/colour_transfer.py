"""Give one photo the colours of another, by exact transport between all their pixels.

Needs scikit-image for the photos: the cat by Stefan van der Walt (CC0), the launch pad by SpaceX (public domain).
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from skimage import data

import monge

photo, palette = data.chelsea()[::2, ::2], data.rocket()[::2, ::2]

# Pixels of one colour go together, so each side is its distinct colours with their counts.
colours, colour_of, counts = np.unique(photo.reshape(-1, 3), axis=0, return_inverse=True, return_counts=True)
wanted, shares = np.unique(palette.reshape(-1, 3), axis=0, return_counts=True)
result = monge.transport(monge.Points(colours, wanted), counts / counts.sum(), shares / shares.sum())
recoloured = result.map()[colour_of].reshape(photo.shape)

pictures = {"Photo": photo, "Halfway": (photo + recoloured) / 2, "Recoloured": recoloured, "Palette": palette}
figure = Figure((10, 2), layout="constrained")
for axes, (title, picture) in zip(figure.subplots(1, 4), pictures.items(), strict=True):
    axes.imshow(picture.round().astype(np.uint8))
    axes.set_title(title)
    axes.axis("off")
figure.savefig(path := sys.argv[1] if len(sys.argv) > 1 else "colour_transfer.jpg", dpi=110)
print(f"Moved {len(colours):,} colours to {len(wanted):,}, by {result.cost**0.5:.1f} of 255 levels. Saved {path}.")
