import numpy as np
import pytest

from c2f_jax.errors import InputError
from c2f_jax.metrics.calibration import calibration, wrong_entropy
from c2f_jax.metrics.results import FINAL, FoldResult, VideoResult, View
from c2f_jax.metrics.scores import score_fold


def video(truth, probabilities):
    return VideoResult("video", np.array(truth), {FINAL: View.of(np.array(probabilities))})


@pytest.mark.parametrize("sharpness", [0.5, 1, 2])
def test_the_error_agrees_with_torchmetrics(sharpness):
    classification = pytest.importorskip("torchmetrics.functional.classification")
    import torch

    rng = np.random.default_rng(0)
    honest = rng.dirichlet(np.full(7, 0.4), 3000)
    truth = rng.multinomial(1, honest).argmax(1)
    truth[::10] = -1
    probabilities = honest**sharpness / (honest**sharpness).sum(1, keepdims=True)
    videos = video(truth[:100], probabilities[:100]), video(truth[100:], probabilities[100:])

    expected = classification.multiclass_calibration_error(
        torch.tensor(probabilities), torch.tensor(truth), 7, n_bins=15, ignore_index=-1
    )
    scores = score_fold(FoldResult("1", tuple("abcdefg"), None, videos))
    assert scores["ece"] == pytest.approx(100 * float(expected), abs=1e-3)


def test_bins_include_their_upper_edge():
    probabilities = [[0.75, 0.25], [0.75, 0.25], [0.875, 0.125], [1, 0]]
    bins = calibration([video([0, 1, 0, 0], probabilities)], bins=4)
    assert bins.frames.tolist() == [2, 2]
    assert bins.gap.tolist() == [0.5 - 0.75, 1 - 0.9375]
    assert bins.error == 100 * (0.25 + 0.0625) / 2


def test_entropy_is_taken_of_wrong_labelled_frames_only():
    probabilities = [[0.5, 0.5], [1, 0], [0.9, 0.1], [0.6, 0.4]]
    assert wrong_entropy([video([1, 1, 0, -1], probabilities)]) == pytest.approx([np.log(2), 0])


def test_bare_labels_have_no_calibration():
    with pytest.raises(InputError, match="needs probabilities"):
        calibration([VideoResult("video", np.array([0]), {FINAL: View(np.array([0]))})])
