"""`best` from timestamps: a teacher that sees no noise finds the pseudo labels."""

from ml_collections import ConfigDict

from c2f_jax.configs import best


def get_config(dataset: str | None = None) -> ConfigDict:
    config = best.get_config(dataset)
    config.task.name = "timestamps"
    config.warmup = 0.3
    config.teacher.update(enabled=True, decay=0.98, pseudo_labels=True)
    return config
