"""Our most accurate recipe for frame labels. It is the same for every data set."""

from ml_collections import ConfigDict

from c2f_jax.configs import base


def get_config(dataset: str | None = None) -> ConfigDict:
    config = base.get_config(dataset)
    config.update(epochs=300, epoch_steps=5, switch_cost=0.6)
    config.data.standardize = True
    config.model.channels = 64
    config.augment.update(train=True, test=True, drift=1.1, offset=0.45, dropout=0.17)
    config.loss.transition = 0.02
    config.optimizer.update(learning_rate=2e-3, weight_decay=3e-4, schedule="cosine")
    return config
