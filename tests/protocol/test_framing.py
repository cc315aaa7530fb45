import random

import pytest

from skyd_protocol import framing
from skyd_protocol.errors import ParseError
from skyd_protocol.framing import Encoding, Frame, FrameReader
from skyd_protocol.records import Action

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
