"""Finds the files of a data folder, and reads the ones that hold an item a line."""

import re
import unicodedata
from collections.abc import Collection
from pathlib import Path

from c2f_jax.data.limits import check_limit
from c2f_jax.errors import InputError
from c2f_jax.video import VIDEO_SUFFIXES

_FILE_SUFFIXES = (".txt", ".npy", ".csv", ".eaf", *VIDEO_SUFFIXES)
_NUMBERED = re.compile(r'"?(\d{1,9})"?(?:\s*[,;:|]\s*|\s+)(.+)')


def read_text(path: Path) -> str:
    """A UTF-8 file's text, with one kind of line end and one spelling of each accent."""
    try:
        check_limit(path, path.stat().st_size, "bytes of text")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return unicodedata.normalize("NFC", text)


def cell(line: str) -> str:
    """A line without the padding, empty cells and quotes that a spreadsheet puts around it."""
    line = line.strip().rstrip(",;\t ")
    if len(line) > 1 and line[0] == line[-1] == '"':
        return line[1:-1].replace('""', '"').strip()
    return line


def video_name(text: str) -> str:
    """The video that a file name or a path stands for."""
    name = unicodedata.normalize("NFC", re.split(r"[/\\]", text)[-1])
    while name.lower().endswith(_FILE_SUFFIXES):
        name = name.rpartition(".")[0]
    return name


def visible(folder: Path) -> list[Path]:
    """A folder's entries in order, without hidden files and editors' backups."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder} cannot be listed: {error.strerror}.") from None
    return [e for e in entries if not e.name.startswith((".", "~$")) and not e.name.endswith("~")]


def find_entry(folder: Path, *names: str) -> Path | None:
    """The first of `names` that `folder` holds, in any letter case."""
    entries = {entry.name.lower(): entry for entry in visible(folder)}
    return next((entries[name.lower()] for name in names if name.lower() in entries), None)


def files_by_video(folder: Path, suffixes: Collection[str]) -> dict[str, Path]:
    """The files in `folder` that end in one of `suffixes`, by their video's name."""
    files: dict[str, Path] = {}
    for path in visible(folder):
        if path.suffix.lower() in suffixes:
            first = files.setdefault(video_name(path.name), path)
            if first != path:
                raise InputError(f"{first} and {path} are for one video. Remove or rename one.")
    check_limit(folder, len(files), "videos")
    return files


def read_bundle(path: Path) -> tuple[str, ...]:
    """The videos that a bundle lists, each once."""
    lines = map(cell, read_text(path).split("\n"))
    names = dict.fromkeys(video_name(line) for line in lines if line and not line.startswith("#"))
    if not names:
        raise InputError(f"{path} names no video. List one video a line.")
    return tuple(names)


def read_mapping(path: Path) -> dict[int, str]:
    """Class names in the order of their numbers, from lines of `number name` or of names alone."""
    lines = [(row, line.strip()) for row, line in enumerate(read_text(path).split("\n"), 1)]
    lines = [(row, line) for row, line in lines if cell(line) and not line.startswith("#")]
    if not lines:
        raise InputError(f"{path} names no class. Write lines such as '0 background'.")
    check_limit(path, len(lines), "classes")
    matches = [_NUMBERED.fullmatch(line.rstrip(",;\t ")) for _, line in lines]
    is_numbered = 2 * sum(map(bool, matches)) >= len(lines)
    rows: dict[int | str, int] = {}
    mapping: dict[int, str] = {}
    for (row, line), match in zip(lines, matches, strict=True):
        if is_numbered and not match and not mapping:
            continue  # A title or a header.
        if (is_numbered and not match) or (not is_numbered and re.search(r"[,;\t]", cell(line))):
            raise InputError(
                f"{path}, line {row}: {line[:80]!r} is not a number followed by a class name, "
                "such as '0 background'."
            )
        number, name = (int(match[1]), match[2]) if is_numbered and match else (len(mapping), line)
        mapping[number] = cell(name)
        for key in (number, mapping[number]):
            if rows.setdefault(key, row) != row:
                raise InputError(f"{path}, lines {rows[key]} and {row}: {key!r} is listed twice.")
    return dict(sorted(mapping.items()))
