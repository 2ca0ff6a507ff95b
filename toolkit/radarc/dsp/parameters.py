"""A head's settings as a file. The generated `load_params` reads it."""

import struct
import zlib

from radarc.dsp.head import ReconstructionHead

PARAMS_MAGIC, PARAMS_VERSION = b"RDCP", 1


def encode_parameters(head: ReconstructionHead, identity: int, early_exit: int) -> bytes:
    counts = (head.min_contrast, head.hold_frames, early_exit, head.range_rows)
    layout = f"<4sIQ4I{len(head.thresholds)}Q"
    body = struct.pack(layout, PARAMS_MAGIC, PARAMS_VERSION, identity, *counts, *head.thresholds)
    return body + struct.pack("<I", zlib.crc32(body))


def identity_in(file: bytes) -> int:
    return int.from_bytes(file[8:16], "little")
