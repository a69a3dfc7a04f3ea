"""C2F-TCN with the settings of the paper's section 4.1."""

from ml_collections import ConfigDict

from c2f_jax.configs import base

SETTINGS = {
    # learning rate, weight decay, batch size, base window
    None: (5e-4, 3e-4, 0, 0),
    "gtea": (5e-4, 3e-4, 11, 4),
    "50salads": (3e-4, 1e-3, 25, 20),
    "breakfast": (1e-4, 3e-3, 100, 10),
}


def get_config(dataset: str | None = None) -> ConfigDict:
    config = base.get_config(dataset)
    optimizer = config.optimizer
    optimizer.learning_rate, optimizer.weight_decay, *sizes = SETTINGS[dataset]
    config.batch_size, config.window = sizes
    config.augment.update(train=True, test=True)
    config.loss.update(transition=0.15, action=1.0)
    return config
