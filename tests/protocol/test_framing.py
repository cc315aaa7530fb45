import contextlib
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyd_protocol import framing
from skyd_protocol.errors import ParseError
from skyd_protocol.framing import Encoding, Frame, FrameReader
from skyd_protocol.records import Action
from tests.support.properties import seeded

MESSAGES = [{"text": "é😀\r\n\r\nContent-Length: 3", "list": [1, 2.5, None, True]}, [], {"n": 2**63 - 1}]


@pytest.mark.parametrize("encoding", Encoding)
def test_messages_survive_being_cut_anywhere(encoding):
    stream = b"".join(framing.encode(each, encoding) for each in MESSAGES)
    rng = random.Random(0)
    for _ in range(50):
        cuts = [0, *sorted(rng.sample(range(len(stream)), 8)), len(stream)]
        reader = FrameReader()
        frames = [frame for index in range(9) for frame in reader.feed(stream[cuts[index] : cuts[index + 1]])]
        assert [(frame.encoding, frame.decode()) for frame in frames] == [(encoding, each) for each in MESSAGES]


@pytest.mark.parametrize("encoding", Encoding)
def test_field_names_travel_in_camel_case(encoding):
    (frame,) = FrameReader().feed(framing.encode(Action("improve", "c001"), encoding))
    assert frame.decode().items() >= {"operator": "improve", "targetId": "c001", "inspirationIds": []}.items()


@pytest.mark.parametrize(
    "header", [b"Content-Length: -1", b"Content-Length: ten", b"Length: 2", b"Content-Length: 9999999999", b"x" * 5000]
)
def test_a_bad_header_is_an_error(header):
    with pytest.raises(ParseError):
        list(FrameReader().feed(header + b"\r\n\r\n{}"))


@pytest.mark.parametrize("frame", [Frame(Encoding.JSON, b"{'a'"), Frame(Encoding.MSGPACK, b"\xc1")])
def test_a_bad_body_is_an_error(frame):
    with pytest.raises(ParseError, match=frame.encoding.name):
        frame.decode()


SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(-1e308, 1e308) | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8)
SCRAPS = st.sampled_from([b"Content-Length: ", b"Content-Type: application/msgpack", b"\r\n", b"\r\n\r\n", b"3"])


@seeded
@given(st.lists(st.tuples(st.sampled_from(Encoding), VALUES), max_size=3), st.integers(1, 40))
def test_any_messages_survive_arriving_in_pieces_of_any_size(messages, size):
    stream, reader = b"".join(framing.encode(value, encoding) for encoding, value in messages), FrameReader()
    frames = [frame for start in range(0, len(stream), size) for frame in reader.feed(stream[start : start + size])]
    assert [(frame.encoding, frame.decode()) for frame in frames] == messages


@seeded
@given(st.sampled_from(Encoding), st.binary(max_size=20), st.lists(SCRAPS | st.binary(max_size=4)))
def test_whatever_follows_a_frame_that_frame_is_read_and_only_parse_errors_arise(encoding, body, scraps):
    header, read = f"Content-Length: {len(body)}\r\nContent-Type: {encoding.value}\r\n\r\n".encode(), []
    with contextlib.suppress(ParseError):
        for frame in FrameReader().feed(header + body + b"".join(scraps)):
            read.append(frame)
            frame.decode()
    assert read[0] == (encoding, body)
