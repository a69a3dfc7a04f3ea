import flax.linen as nn
import pytest

import c2f_jax
from c2f_jax.models import Conv, Model, Output

TINY = {"model.name": "mine", "window": 2, "batch_size": 2, "epochs": 1}


def define(edited):
    class Mine(Model):
        @nn.compact
        def __call__(self, x, layout, train):
            return Output.of(Conv(self.classes)(nn.relu(x), layout))

    if edited:

        class Mine(Model):
            @nn.compact
            def __call__(self, x, layout, train):
                return Output.of(Conv(self.classes)(nn.tanh(x), layout))

    return Mine


def test_an_edited_model_is_refused_and_the_same_one_resumes(toy_data, tmp_path, monkeypatch):
    def train(edited):
        monkeypatch.setitem(c2f_jax.MODELS, "mine", define(edited))
        return c2f_jax.train("ms_tcn", toy_data, tmp_path, TINY)

    assert train(edited=False) == train(edited=False)
    with pytest.raises(c2f_jax.InputError, match="own model, task or loss"):
        train(edited=True)
