"""A file's bytes, unpacked, and their text."""

from __future__ import annotations

import bz2
import gzip
import json
import lzma
import sys
import unicodedata
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from .request import InputError

MOST_BYTES = 500_000_000
_UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_NOT_READ = {
    **dict.fromkeys((".tar", ".tgz", ".zip"), "Unpack it, and pass the file of edges."),
    **dict.fromkeys((".xls", ".xlsx", ".ods", ".parquet", ".json"), "Save the edges as CSV."),
    **dict.fromkeys((".gml", ".net", ".dot", ".graph", ".adjlist"), "Save the graph as GraphML."),
}


def ending(file: str) -> str:
    """The ending that names the format, as `.csv` in `roads.CSV.gz`."""
    path = Path(file.lower())
    return Path(path.stem).suffix if path.suffix in _UNPACKERS else path.suffix


def read_bytes(file: str) -> bytes:
    if advice := _NOT_READ.get(ending(file)):
        raise InputError(f"{ending(file)} files cannot be read. {advice}")
    if file == "-":
        return _within_limit(sys.stdin.buffer)
    try:
        with _UNPACKERS.get(Path(file).suffix.lower(), open)(file, "rb") as stream:
            return _within_limit(stream)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"it cannot be read: {getattr(error, 'strerror', '') or error}.") from None


def _within_limit(stream: IO[bytes]) -> bytes:
    data = stream.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise InputError(f"it holds more than {MOST_BYTES / 1e6:g} MB, which is the limit.")
    return data


def decode(data: bytes, encoding: str | None) -> str:
    """Text in which every line ends in a line feed."""
    try:
        text = data.decode(encoding or json.detect_encoding(data))  # UTF-8, -16 or -32.
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"this is not {encoding or 'UTF-8'} text ({error}). Save it as CSV in UTF-8, or name "
            "its encoding, as in --encoding cp1252."
        ) from None
    if "\0" in text:
        raise InputError("this is not text: it has NUL characters. Save it as CSV in UTF-8.")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = unicodedata.normalize("NFC", text.replace("\ufeff", ""))  # Accents have two spellings.
    return text if text.endswith("\n") else text + "\n"
