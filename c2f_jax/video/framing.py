"""The resizing and cropping that a backbone's published image processor does."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import UInt8
from PIL import Image

Picture = UInt8[np.ndarray, "y x 3"]


@dataclass(frozen=True)
class Framing:
    """Scale a picture until its shorter side is `shortest_edge`, then keep its centre."""

    shortest_edge: int
    height: int
    width: int
    resample: int = Image.Resampling.BICUBIC

    def apply(self, image: Image.Image, pixel_aspect: float = 1) -> Picture:
        shown = (image.width * pixel_aspect, image.height)
        width, height = (int(self.shortest_edge * side / min(shown)) for side in shown)
        left, top = (width - self.width) // 2, (height - self.height) // 2
        # Resampling only the kept part would be quicker, but rounds unlike the published processor.
        resized = image.resize((width, height), self.resample).convert("RGB")
        return np.asarray(resized)[top : top + self.height, left : left + self.width]
