"""Times c2f_jax beside PyTorch baselines. Run `python -m benchmarks --help`."""
