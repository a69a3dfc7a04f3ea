"""Turning to a Teacher: 30 epochs on the timestamps, then 20 with pseudo labels and a teacher."""

from ml_collections import ConfigDict

from c2f_jax.configs import ms_tcn

SETTINGS = {
    # learning rate, the teacher's decay, batch size (the paper gives none; Li et al. use 8)
    None: (5e-4, 0.9, 1),
    "gtea": (5e-4, 0.9, 1),
    "50salads": (5e-4, 0.99, 1),
    "breakfast": (1e-4, 0.999, 8),
}


def get_config(dataset: str | None = None) -> ConfigDict:
    config = ms_tcn.get_config(dataset)
    learning_rate, decay, config.batch_size = SETTINGS[dataset]
    config.model.name = "ms_tcn_parallel"
    config.task.name = "timestamps"
    config.loss.update(tmse=0.0, segmental=1.0)
    config.optimizer.update(learning_rate=learning_rate, schedule="step")
    config.teacher.update(enabled=True, decay=decay, consistency=0.5)
    return config
