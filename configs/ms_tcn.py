"""MS-TCN as published."""

from ml_collections import ConfigDict

from c2f_jax.configs import base

WINDOWS = {None: 0, "gtea": 1, "50salads": 2, "breakfast": 1}


def get_config(dataset: str | None = None) -> ConfigDict:
    config = base.get_config(dataset)
    config.model.name = "ms_tcn"
    config.update(epochs=50, batch_size=1, window=WINDOWS[dataset])
    # 50Salads is trained on every second frame. Users' own data is pooled, which drops none.
    config.augment.subsample = dataset == "50salads"
    config.loss.tmse = 0.15
    return config
