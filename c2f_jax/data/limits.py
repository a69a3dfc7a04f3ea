"""The largest input that is accepted, set well above real use."""

from c2f_jax.errors import InputError

LIMITS = {
    "frames": 20_000_000,  # In one recording: a week at 30 a second.
    "channels": 65_536,
    "classes": 10_000,
    "videos": 200_000,
    "bytes of text": 1 << 30,  # In one file of labels.
}


def check_limit(source: object, count: int, unit: str) -> None:
    """Refuses a `source` that has more than the limit of `unit`, a key of `LIMITS`."""
    if count > LIMITS[unit]:
        raise InputError(
            f"{source} has {count:,} {unit}, and the limit is {LIMITS[unit]:,}. "
            "Check that it is the right input, or divide it."
        )
