import json
import re

import numpy as np
import pytest

import c2f_jax


def test_an_imported_checkpoint_predicts_as_in_pytorch(c2f, toy_data, data, tmp_path):
    torch = pytest.importorskip("torch")
    from benchmarks.baselines.ms_tcn import MSTCN

    torch.manual_seed(0)
    model, state = MSTCN(6, 8, channels=4, stages=2, layers=1, first_layers=2).eval(), {}
    released = {r"first\.0": "stage1", "later": "stages", "input|mix": "conv_1x1"}
    released |= {"dilated": "conv_dilated", "output": "conv_out"}
    for key, tensor in model.state_dict().items():
        for pattern, name in released.items():
            key = re.sub(pattern, name, key)
        state[key] = tensor
    torch.save(state, tmp_path / "epoch-50.model")

    run = tmp_path / "run"
    command = ("import", "--checkpoint", tmp_path / "epoch-50.model", "--workdir", run, "--data")
    (data / "mapping.txt").write_text((data / "mapping.txt").read_text() + "8 wipe\n")
    assert "has 8 classes" in c2f.refuses(*command, data)
    c2f(*command, toy_data)
    assert "already holds weights" in c2f.refuses(*command, toy_data)

    features = np.load(toy_data / "features/video_00.npy")
    with torch.no_grad():
        expected = model(torch.tensor(features)[None], None)[-1][0].softmax(0).T
    predicted = c2f_jax.load(run).predict(features.T).probabilities
    np.testing.assert_allclose(predicted, expected, atol=1e-5)

    c2f("evaluate", "--workdir", run)
    c2f(*command, toy_data, "--config.split=2")
    c2f("evaluate", "--workdir", run)
    assert list(json.loads((run / "scores.json").read_text())["folds"]) == ["1", "2"]
