import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from c2f_jax import losses
from c2f_jax.tasks import TASKS
from tests.packed import batch_of, log_softmax, packed

SLOTS, STRIDE, WINDOW, CLASSES = 64, 4, 3, 3
FRAMES, TIMESTAMPS = TASKS["frames"](CLASSES), TASKS["timestamps"](CLASSES)
_ = -1


@jax.jit
def every_loss(log_probs, batch):
    """The values and gradients. The teacher of the consistency loss has its classes reversed."""
    named = losses.LOSSES | {
        "cross_entropy": lambda x, b: losses.cross_entropy(x, b.label_counts(CLASSES), b.layout),
        "consistency": lambda x, b: losses.consistency(x, x[:, ::-1], b),
    }
    return {name: jax.value_and_grad(loss)(log_probs, batch) for name, loss in named.items()}


def run(log_probs, labels, task, padding=-0.1):
    return every_loss(
        packed(log_probs, SLOTS, STRIDE, padding), batch_of(labels, SLOTS, STRIDE, task)
    )


def by_hand(name, log_probs, labels, task=FRAMES):
    """One video with one frame in each window."""
    labels = np.array([[label, _, _] for label in labels])
    value, gradient = run([np.array(log_probs, float)], [labels], task)[name]
    return float(value), np.asarray(gradient)[: len(labels)]


def test_cross_entropy_is_a_mean_over_the_labelled_frames():
    log_probs = [[-1, -9, -9], [-9, -9, -9], [-9, -9, -2]]
    assert by_hand("cross_entropy", log_probs, [0, _, 2])[0] == 1.5


def test_transition_sums_classes_caps_at_four_and_moves_both_frames():
    value, gradient = by_hand("transition", [[-1, -1, -1], [-2, -4, -9]], [0, 0])
    assert value == (1 + 9 + 16) / 2
    assert gradient.tolist() == [[1, 3, 0], [-1, -3, 0]]


def test_tmse_averages_classes_and_moves_only_the_later_frame():
    value, gradient = by_hand("tmse", [[-1, -1, -1], [-2, -4, -9]], [0, 0])
    assert value == pytest.approx((1 + 9 + 16) / 3)
    np.testing.assert_allclose(gradient, [[0, 0, 0], [-2 / 3, -2, 0]], rtol=1e-6)


def test_action_loss_compares_each_peak_with_the_class_being_present():
    value = by_hand("action", np.log([[0.5, 0.4, 0.1], [0.2, 0.6, 0.2]]), [0, 1])[0]
    assert value == pytest.approx(-np.log(0.5 * 0.6 * 0.8))


def test_action_loss_is_finite_for_a_certain_mistake():
    value, gradient = by_hand("action", [[0, -200, -200]], [1])
    assert value == pytest.approx(-2 * np.log(1e-6), rel=1e-3)
    assert np.isfinite(gradient).all()


def test_segmental_loss_follows_a_timestamps_class_to_its_neighbours():
    first, second = [-1, -1.5, -1.25, -4, -9], [-9, -3, -3.5, -3.25, -3]
    log_probs = np.transpose([first, second, [-1, -5, -1, -5, -1]])
    expected = ((0.5 + 0.25 + 1) / 3 + (0.5 + 0.25 + 0.25) / 3) / 2
    value = by_hand("segmental", log_probs, [_, 0, _, 1, _], TIMESTAMPS)[0]
    assert value == pytest.approx(expected)


def test_consistency_is_a_squared_distance_with_no_gradient_into_the_teacher():
    value, gradient = by_hand("consistency", np.log([[0.5, 0.3, 0.2], [0.4, 0.2, 0.4]]), [0, 0])
    assert value == pytest.approx((0.3**2 + 0.3**2) / 2)
    # Through the teacher too, these would be twice as large.
    np.testing.assert_allclose(gradient, [[0.3 * 0.5, 0, -0.3 * 0.2], [0, 0, 0]], atol=1e-7)


def plain_terms(x, labels, counted):
    """For one video, the terms that each loss averages over the batch."""
    stamps = [(t, label) for t, window in enumerate(labels) for label in window if label != _]
    change = {t: abs(x[t] - x[t - 1]) for t in range(1, len(x))}
    squares = {t: change[t].clip(max=4) ** 2 for t in change if counted[t] and counted[t - 1]}
    edges = [0, *(t for t, label in stamps), len(x) - 1]
    terms = {
        "cross_entropy": [-x[t, label] for t, label in stamps],
        "transition": [np.sum(squares.get(t, 0)) for t in np.flatnonzero(counted)],
        "tmse": [square.mean() for square in squares.values()],
        "consistency": [((p - p[::-1]) ** 2).sum() for p in np.exp(x[counted])],
        "segmental": [
            sum(min(change[t][label], 1) for t in range(first + 1, last + 1)) / max(last - first, 1)
            for (t, label), first, last in zip(stamps, edges, edges[2:], strict=False)
        ],
        "action": [],
    }
    if stamps:
        peaks = np.exp(x[counted]).max(axis=0).clip(1e-6, 1 - 1e-6)
        present = np.isin(range(CLASSES), labels)
        terms["action"] = [-np.log(peaks[present]).sum() - np.log(1 - peaks[~present]).sum()]
    return terms


@pytest.mark.parametrize("task", [FRAMES, TIMESTAMPS], ids=["frames", "timestamps"])
@given(
    lengths=st.lists(st.integers(0, 16), min_size=1, max_size=4),
    labelled=st.sampled_from([0.05, 0.2, 0.5, 1]),
    seed=st.integers(0, 2**16),
)
def test_packed_losses_equal_a_loop_over_videos_and_ignore_padding(task, lengths, labelled, seed):
    random = np.random.default_rng(seed)
    log_probs = [log_softmax(1.5 * random.normal(size=(n, CLASSES))) for n in lengths]
    labels = [random.integers(CLASSES, size=(n, WINDOW)) for n in lengths]
    labels = [np.where(random.random(x.shape) < labelled, x, _) for x in labels]
    counted = [(x != _).any(axis=1) | (task is TIMESTAMPS) for x in labels]
    plain = list(map(plain_terms, log_probs, labels, counted))
    real = packed([np.ones(n, bool) for n in lengths], SLOTS, STRIDE, False)

    repadded = run(log_probs, labels, task, padding=-30)
    for name, (value, gradient) in run(log_probs, labels, task).items():
        terms = [term for video in plain for term in video[name]]
        assert value == pytest.approx(np.mean(terms or 0), rel=1e-4, abs=1e-6), name
        assert np.isfinite(gradient).all() and not np.asarray(gradient)[~real].any(), name
        np.testing.assert_array_equal(gradient, repadded[name][1], name)
