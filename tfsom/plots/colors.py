"""Colors for classes, and limits for numbers."""

from typing import Any, NamedTuple

import matplotlib
import numpy as np

# Okabe and Ito's, which the color-blind can tell apart, with gray for black; then two of Tol's.
DISTINCT = [
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999"),
    *("#332288", "#882255"),
]
SIGNED = "RdBu_r"


class Scale(NamedTuple):
    cmap: Any
    vmin: float
    vmax: float
    extend: str  # the ends beyond which there are values, as for a color bar

    @classmethod
    def of(
        cls, values: Any, cmap: Any, vmin: float | None, vmax: float | None, usual: str = "viridis"
    ) -> "Scale":
        """With the user's choices. Signed values are centred on 0, and extreme ones cut off."""
        values = np.asarray(values, float)
        values = values[np.isfinite(values)]
        if not values.size:
            values = np.array([0.0, 1.0])
        (low, high), least, most = (
            np.quantile(values, [0.03, 0.97], method="nearest"),
            values.min(),
            values.max(),
        )
        reach = (high - low) / 2 or np.inf
        low = values[values >= low - reach].min()
        high = values[values <= high + reach].max()
        if usual == SIGNED or min(-low, high) > 0.2 * max(-low, high):
            low, high, usual = -max(-low, high), max(-low, high), SIGNED
        if low == high:
            low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
        span = high - low
        low, high = low if vmin is None else vmin, high if vmax is None else vmax
        if low >= high and (vmin is None) != (vmax is None):
            low, high = (high - span, high) if vmin is None else (low, low + span)
        extend = ["neither", "min", "max", "both"][int(least < low) + 2 * int(most > high)]
        return cls(usual if cmap is None else cmap, float(low), float(high), extend)

    @property
    def style(self) -> dict[str, Any]:
        """For `imshow` and its kin."""
        return {"cmap": self.cmap, "vmin": self.vmin, "vmax": self.vmax}


def of_classes(count: int, cmap: Any = None) -> np.ndarray:
    """(count, 3) colors that are easy to tell apart."""
    if cmap is None and count <= len(DISTINCT):
        return matplotlib.colors.to_rgba_array(DISTINCT)[:count, :3]
    if cmap is None:
        # Neighbors often have close numbers, and so get hues that are far apart.
        return matplotlib.colormaps["turbo"](0.06 + 0.9 * (np.arange(count) * 0.381966 % 1))[:, :3]
    chosen = matplotlib.colormaps.get_cmap(cmap)
    return chosen(np.arange(count) % chosen.N if chosen.N <= 20 else np.linspace(0, 1, count))[
        :, :3
    ]


def ink(background: Any) -> str:
    """Black or white, whichever can be read on this color. A transparent one counts as white."""
    *shade, opacity = matplotlib.colors.to_rgba(background)
    return "white" if opacity and np.dot(shade, [0.3, 0.59, 0.11]) < 0.5 else "black"
