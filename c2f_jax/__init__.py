"""Label every frame of a long recording with its action.

Names are imported on first use, so that `c2f --help` does not wait for JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from c2f_jax.data.memory import from_arrays
    from c2f_jax.errors import C2FError, InputError
    from c2f_jax.experiment.config import get_config
    from c2f_jax.experiment.evaluate import evaluate
    from c2f_jax.experiment.importing import import_checkpoint
    from c2f_jax.experiment.predict import predict
    from c2f_jax.experiment.run import load
    from c2f_jax.experiment.score import score
    from c2f_jax.experiment.train import train
    from c2f_jax.experiment.workdir import results
    from c2f_jax.losses import LOSSES
    from c2f_jax.models import MODELS
    from c2f_jax.tasks import TASKS

_HOMES = {
    "C2FError": "errors",
    "InputError": "errors",
    "LOSSES": "losses",
    "MODELS": "models",
    "TASKS": "tasks",
    "evaluate": "experiment.evaluate",
    "from_arrays": "data.memory",
    "get_config": "experiment.config",
    "import_checkpoint": "experiment.importing",
    "load": "experiment.run",
    "predict": "experiment.predict",
    "results": "experiment.workdir",
    "score": "experiment.score",
    "train": "experiment.train",
}
__all__ = [
    "LOSSES",
    "MODELS",
    "TASKS",
    "C2FError",
    "InputError",
    "evaluate",
    "from_arrays",
    "get_config",
    "import_checkpoint",
    "load",
    "predict",
    "results",
    "score",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'c2f_jax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"c2f_jax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
