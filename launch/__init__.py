"""Scripts for GPU hosts."""
