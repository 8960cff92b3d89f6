"""Packs a tree for the launcher: an index of its folders and files, and their contents in one zstd frame."""

import os
import struct
from pathlib import Path

import zstandard
from stages import files_of, stage


def packed(tree: Path, level: int) -> Path:
    """A folder with `index` and `payload`. Those of several trees can be joined end to end."""

    def make(folder: Path) -> None:
        # 128 MB is the largest window that zstd reads by default.
        settings = zstandard.ZstdCompressionParameters.from_level(level, window_log=27, enable_ldm=True)
        listing = sorted((Path(parent), sorted(names)) for parent, _, names in os.walk(tree))
        size = sum((parent / name).stat().st_size for parent, names in listing for name in names)
        compressor = zstandard.ZstdCompressor(compression_params=settings)
        with (
            (folder / "index").open("wb") as index,
            compressor.stream_writer((folder / "payload").open("wb"), size=size) as payload,
        ):
            for parent, names in listing:
                index.write(_entry(len(names), parent.relative_to(tree).as_posix()))
                for name in names:
                    content = (parent / name).read_bytes()
                    index.write(_entry(len(content), name))
                    payload.write(content)

    files = files_of(tree)
    names = [file.relative_to(tree).as_posix() for file in files]
    return stage(f"{tree.parent.name}-level-{level}", [*files, *names, Path(__file__)], make)


def _entry(size: int, name: str) -> bytes:
    text = name.encode() + b"\0"
    return struct.pack("<IH", size, len(text)) + text
