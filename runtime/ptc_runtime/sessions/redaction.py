"""Keeps API keys out of the log, in a way that a replay with the same key can reverse."""

import json
import re
from collections.abc import Iterable
from hashlib import sha256

Markers = list[tuple[bytes, bytes]]

MARKER = re.compile(rb"\[redacted [0-9a-f]{12}\]")
_SHORTEST_SECRET = 8


def markers_for(secrets: Iterable[str], session_id: str) -> Markers:
    """Each secret as JSON spells it, and its marker, which only someone who has the secret can make."""
    spellings = (json.dumps(secret)[1:-1].encode() for secret in secrets if len(secret) >= _SHORTEST_SECRET)
    return [
        (secret, b"[redacted %s]" % sha256(session_id.encode() + secret).hexdigest()[:12].encode())
        for secret in spellings
    ]


def restored(line: bytes, markers: Markers) -> bytes:
    for secret, marker in markers:
        line = line.replace(marker, secret)
    return line
