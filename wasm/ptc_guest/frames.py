"""The protocol between guest and host. They take turns, apart from output, which needs no answer.

Guest to host: HEADER, then JSON, then blobs (see `values`); output frames have the blob part alone.
  TURN  [wait, calls, cancelled, clock]: answer once a call has finished, or after `wait` seconds
  SLEEP the same, but answer only after `wait` seconds and with no results
  DONE  {"value", "has_value", "error", "clock"}
Host to guest: LENGTH, then parts. A run's request is one pickle; an answer is RESULT + pickle, repeated.
"""

import struct

TURN, SLEEP, DONE, STDOUT, STDERR = range(1, 6)

HEADER = struct.Struct("<BII")  # kind, bytes of JSON, bytes of blobs
LENGTH = struct.Struct("<I")
RESULT = struct.Struct("<I?I")  # ticket, ok, bytes of pickle

MAX_FRAME = 1 << 30
MAX_JSON = 256 << 20
