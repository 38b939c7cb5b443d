from hypothesis import given
from hypothesis import strategies as st

from cgap.text import spelled, unspelled

PIECES = [b"\\", b"x", b"e9", b"5c", b"\xe9", b"\xc3", b"\xa9", b"\\xe9", b"\\x5c"]


@given(st.lists(st.sampled_from(PIECES)))
def test_every_name_has_its_own_spelling(pieces):
    name = b"".join(pieces).decode(errors="surrogateescape")
    assert unspelled(spelled(name).encode().decode()) == name
