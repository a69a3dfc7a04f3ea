"""MS-TCN++ as published."""

from ml_collections import ConfigDict

from c2f_jax.configs import ms_tcn


def get_config(dataset: str | None = None) -> ConfigDict:
    config = ms_tcn.get_config(dataset)
    config.model.name = "ms_tcn2"
    config.epochs = 100
    return config
