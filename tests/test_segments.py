import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from c2f_jax.segments import Segments, to_frames, to_segments


@given(st.lists(st.integers(-1, 2), max_size=30))
def test_segments_are_the_runs_of_equal_labels_and_paint_them_back(labels):
    segments = to_segments(np.array(labels, np.int32))
    runs = [(label, len(list(run))) for label, run in itertools.groupby(labels)]
    assert list(zip(segments.label, segments.end - segments.start, strict=True)) == runs
    assert to_frames(segments, len(labels), gap=9).tolist() == labels


def test_frames_outside_every_segment_get_the_gap_label():
    segments = Segments(start=np.array([1, 4]), end=np.array([3, 9]), label=np.array([5, 6]))
    assert to_frames(segments, 6).tolist() == [-1, 5, 5, -1, 6, 6]
    assert to_frames(segments, 6, gap=0).tolist() == [0, 5, 5, 0, 6, 6]
