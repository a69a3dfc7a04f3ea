"""Labels from tables of segments or timestamps, BORIS exports and ELAN files."""

from c2f_jax.data.annotations.annotation import Annotation, Point, Span
from c2f_jax.data.annotations.files import find_annotations, read_annotations
from c2f_jax.data.annotations.plain import read_column

__all__ = ["Annotation", "Point", "Span", "find_annotations", "read_annotations", "read_column"]
