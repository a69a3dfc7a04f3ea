"""From files to videos, and from predictions back to files. Nothing here imports JAX."""
