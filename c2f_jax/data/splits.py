"""Which videos train and which are held out: from a folder's bundles, or derived."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from c2f_jax.data.problems import some
from c2f_jax.data.text import find_entry, read_bundle, visible
from c2f_jax.errors import InputError

ALL = "all"
"""The split that trains on every annotated video and holds none out."""

_BUNDLE = re.compile(r"(train|test)(?:[._-](?:split[_-]?)?(.+?))??(?:\.bundle|\.txt)+", re.I)


@dataclass(frozen=True)
class Side:
    """The videos on one side of a split, and the bundle that lists them, if one does."""

    videos: tuple[str, ...] = ()
    bundle: Path | None = None


class Splits:
    """A data folder's splits by name. A bundle is read when its split is asked for."""

    def __init__(self, root: Path) -> None:
        self._folder = find_entry(root, "splits") or root / "splits"
        self._bundles: dict[str, dict[str, Path]] = defaultdict(dict)
        self._derived: dict[str, dict[str, Side]] = {}
        entries = visible(self._folder) if self._folder.exists() else []
        for path in entries:
            if match := _BUNDLE.fullmatch(path.name):
                name = _canonical(match[2] or "1")
                if (first := self._bundles[name].setdefault(match[1].lower(), path)) != path:
                    raise InputError(f"{first} and {path} are for the same split. Remove one.")
        if entries and not self._bundles:
            raise InputError(
                f"{self._folder} holds no bundle. Name them train.split1.bundle and "
                "test.split1.bundle, or remove the folder to have folds derived."
            )

    @property
    def are_listed(self) -> bool:
        return bool(self._bundles)

    @property
    def names(self) -> list[str]:
        """Numbered folds in order, then named splits."""
        names = self._bundles or self._derived
        return sorted(names, key=lambda name: (not name.isdecimal(), len(name), name))

    @property
    def numbered(self) -> list[str]:
        return [name for name in self.names if name.isdecimal()]

    def derive(
        self,
        trainable: Collection[str],
        scorable: Collection[str],
        groups: Mapping[str, str],
        folds: int,
    ) -> None:
        """Deals the videos that can be scored into test sets, a whole group at a time."""
        if folds < 1:
            raise InputError(f"--config.data.folds must be 1 or more, not {folds}.")

        if groups and (ungrouped := sorted({*trainable, *scorable} - groups.keys())):
            raise InputError(
                f"Some videos have a group, but not {some(ungrouped)}, so a subject could be on "
                "both sides of a fold. Give each video a row of video,group in groups.csv."
            )

        def group(video: str) -> str:
            return groups.get(video, video)

        members = defaultdict(list)
        for video in sorted(scorable):
            members[group(video)].append(video)
        tests: list[list[str]] = [[] for _ in range(min(folds, len(members)))]
        # A hash shuffles the same way on every machine; largest first keeps the folds even.
        for name in sorted(members, key=lambda name: (-len(members[name]), _shuffled(name))):
            min(tests, key=len).extend(members[name])
        for test in tests:
            held_out = set(map(group, test))
            if train := [video for video in sorted(trainable) if group(video) not in held_out]:
                sides = {"train": Side(tuple(train)), "test": Side(tuple(sorted(test)))}
                self._derived[str(len(self._derived) + 1)] = sides
        if not self._derived or folds == 1:
            self._derived = {"1": {"train": Side(tuple(sorted(trainable))), "test": Side()}}

    def choose(self, split: int | str) -> list[str]:
        """The names of the folds that `split` asks for."""
        name = _canonical(str(split))
        if name == ALL or name in self.names:
            return [name]
        if name == "0" and self.numbered:
            return self.numbered
        where = f"{self._folder} has" if self.are_listed else "The folds derived from the data are"
        raise InputError(
            f"There is no split {split!r}. {where} {some(self.names)}. "
            f"Choose one with --config.split, or {ALL!r} to train on every video."
        )

    def side(self, name: str, side: str) -> Side:
        """The `train` or `test` videos of the split `name`."""
        if not self.are_listed:
            return self._derived[name][side]
        if side not in self._bundles[name]:
            (other,) = self._bundles[name].values()
            missing = re.sub("^(train|test)", side, other.name, flags=re.I)
            raise InputError(f"{self._folder / missing} is missing. List one video a line in it.")
        return Side(read_bundle(self._bundles[name][side]), self._bundles[name][side])

    def validation(self, bundle: str, name: str) -> Side:
        """The videos of `bundle`, a path that starts in the data folder or among its splits."""
        if not bundle:
            return Side()
        bundle = bundle.replace("{split}", name)
        path = self._folder / bundle
        path = path if path.is_file() else self._folder.parent / bundle
        return Side(read_bundle(path), path)


def refuse_overlap(one: Side, other: Side) -> None:
    """Refuses videos that are on both sides, since their scores would flatter the model."""
    if shared := sorted(set(one.videos) & set(other.videos)):
        raise InputError(
            f"{one.bundle} and {other.bundle} both list {some(shared)}. "
            "Keep each video on one side of a split."
        )


def without(side: Side, other: Side) -> Side:
    taken = set(other.videos)
    return Side(tuple(video for video in side.videos if video not in taken), side.bundle)


def _canonical(name: str) -> str:
    return str(int(name)) if name.isdecimal() else name.lower()


def _shuffled(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="replace")).digest()
