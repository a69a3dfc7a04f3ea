"""The papers in plain PyTorch, sharing no code with c2f_jax: its reference and its baselines.

Tensors are (videos, channels, frames), as is usual in PyTorch.
"""
