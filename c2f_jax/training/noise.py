"""Feature noise that lasts, so that a model cannot average it away and must use the context."""

from dataclasses import dataclass

import jax.numpy as jnp
from jaxtyping import Array, Float

from c2f_jax.packing import Layout

BLOCK = 16
"""How many pooled frames a draw of the drift lasts."""
MOST_DROPPED = 0.9


@dataclass(frozen=True)
class Noise:
    """Each kind's size, relative to the level that the fold's frames can bear."""

    drift: float = 0.0
    """Noise that changes from block to block."""
    offset: float = 0.0
    """Noise that holds for a whole video, as another subject or camera would add."""
    dropout: float = 0.0
    """The share of the channels that a video loses."""

    def __bool__(self) -> bool:
        return bool(self.drift or self.offset or self.dropout)

    def add(
        self, features: Float[Array, "slots width"], layout: Layout, level: Float[Array, ""]
    ) -> Float[Array, "slots width"]:
        """Adds the noise to standardised features."""

        def draw(purpose: str, time: Array) -> Array:
            return (layout.uniform(purpose, features.shape[1], time) - 0.5) * 12**0.5

        always = jnp.zeros_like(layout.position)
        phase = (layout.uniform("phase", 1, always)[:, 0] * BLOCK).astype(int)
        noise = self.drift * draw("drift", (layout.position + phase) // BLOCK)
        noise += self.offset * draw("offset", always)
        rate = jnp.minimum(level * self.dropout, MOST_DROPPED)
        kept = layout.uniform("channels", features.shape[1], always) > rate
        return jnp.where(kept, (features + level * noise) / (1 - rate), 0).astype(features.dtype)
