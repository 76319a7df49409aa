import contextlib
import json
import socket
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptc_guest import frames
from ptc_guest.values import SCALARS
from ptc_sandbox.channel import Channel
from ptc_sandbox.mailbox import Mailbox
from ptc_sandbox.messages import Done, Stopped, Turn, decode

atoms = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
tags = st.sampled_from(["dict", "set", "tuple", "bytes", "text", *(tag for tag, _, _ in SCALARS.values())])
trees = st.recursive(
    atoms | st.sampled_from(["2020-01-01", "0x1", "../x", "UTC"]),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(["$", "value", "error", "kind", "clock"]), inner)
        | st.builds(lambda tag, parts: {"$": [tag, *parts]}, tags, st.lists(inner, max_size=3))
    ),
    max_leaves=12,
)
nearly_valid = trees.map(lambda tree: [None, [[1, "tool", [tree], {}]], [], []]) | st.lists(
    trees, min_size=4, max_size=4
)


@settings(max_examples=400)
@given(
    st.integers(0, 6),
    (trees | nearly_valid).map(lambda tree: json.dumps(tree).encode()) | st.binary(),
    st.binary(),
)
def test_anything_decodes_or_stops_the_run(kind, text, blobs):
    try:
        assert isinstance(decode(kind, text, blobs), Turn | Done)
    except Stopped as stop:
        assert stop.error.kind == "crash"


@given(st.lists(st.tuples(st.binary(max_size=40), st.binary(max_size=40)), max_size=5), st.integers(1, 30))
def test_frames_survive_any_chunking(bodies, step):
    stream = b"".join(frames.HEADER.pack(1, len(text), len(blob)) + text + blob for text, blob in bodies)
    ours, theirs = socket.socketpair()
    with contextlib.closing(Channel(ours, Mailbox.over(None))) as channel, theirs:
        received = []
        for start in range(0, len(stream), step):
            theirs.send(stream[start : start + step])
            received += [(text, bytes(blob)) for _, text, blob in channel.read()]
    assert received == bodies


def test_an_oversized_frame_is_refused_from_its_header():
    ours, theirs = socket.socketpair()
    with (
        contextlib.closing(Channel(ours, Mailbox.over(None))) as channel,
        theirs,
        pytest.raises(Stopped, match="MiB"),
    ):
        theirs.send(frames.HEADER.pack(1, 0xFFFFFFFF, 0))
        list(channel.read())


@pytest.mark.parametrize(
    "text", [b"[" * 10**6, b'{"a":' * 10**5, b"[" * 10**5 + b"]" * 10**5, b'["]",' * 10**5]
)
def test_deep_nesting_is_refused_whatever_the_recursion_limit(text):
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(10**8)
    try:
        with pytest.raises(Stopped):
            decode(frames.DONE, text, b"")
    finally:
        sys.setrecursionlimit(limit)


def test_a_blob_cannot_be_multiplied():
    with pytest.raises(Stopped):
        decode(frames.DONE, json.dumps({"value": [{"$": ["bytes", 0, 100]}] * 2}).encode(), b"x" * 100)
