"""A JPEG with no end marker, as Samsung's panoramas are: is every row there all the same?"""

import re
from collections.abc import Callable

_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # any but the restart markers, which are part of a scan
_FRAMES, _PROGRESSIVE, _SCAN, _END = (0xC0, 0xC1, 0xC2), 0xC2, 0xDA, 0xD9
_READ_AHEAD = b"\xff\x00" * 8  # libjpeg fills a 64-bit buffer before it decodes a block, however short the block is
_NOISE = bytes(range(255)) * 4


def with_its_end(data: bytes, checksum: Callable[[bytes], int]) -> bytes | None:
    """The file up to the end of its last scan, ended so that it decodes only if whole. None if it plainly is not.

    `checksum` decodes a file.
    """
    at, scans, progressive = 2, 0, False
    missing: set[tuple[int, int]] = set()  # the coefficients, by band, whose last bit has not come
    while (found := _MARKER.search(data, at)) and (marker := found[0][1]) != _END:
        at = found.end() + int.from_bytes(data[found.end() : found.end() + 2])
        segment = data[found.end() + 2 : at]
        if marker in _FRAMES:
            progressive, missing = marker == _PROGRESSIVE, {(band, k) for band in segment[6:18:3] for k in range(64)}
        elif marker == _SCAN and len(segment) >= 6:
            first, last, bits = segment[-3:] if progressive else (0, 63, 0)  # Samsung leaves these at zero
            if not bits & 15:
                missing -= {(band, k) for band in segment[1:-3:2][:4] for k in range(first, last + 1)}
            scans += 1
            if not missing:
                trailer = _MARKER.search(data, at)
                body = data[: trailer.start() if trailer else None]
                if scans == 1:
                    return body + _READ_AHEAD  # the decoder asks for more only if rows are missing
                # Of several scans no row comes before the end marker, after which missing data counts as zeros.
                ended, noisy = (body + filler + bytes([0xFF, _END]) for filler in (b"", _NOISE))
                return ended if checksum(ended) == checksum(noisy) else None
    return None
