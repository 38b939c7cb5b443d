"""What it takes to become part of a fingerprint: more than a match, as others will rest on it."""

from cgap.grouping.comparison import Comparison
from cgap.grouping.echoes import SYNTHETIC_SHARE_OF_A_LINK, echo_share
from cgap.grouping.fingerprint import MOST_MEMBERS, Fingerprint
from cgap.grouping.support import assess_support

ESTABLISHED_MEMBERS = 3
MEMBER_SHARE = 0.5
CLEAR_SHARE = 0.7


def is_established(group: Fingerprint) -> bool:
    return len(group.counted) >= ESTABLISHED_MEMBERS


def may_join(first: Fingerprint, second: Fingerprint, found: Comparison, threshold: float) -> bool:
    if found.parts is None or not found.links(threshold):
        return False
    # One photo of a second body would draw in the next, so a doubtful one is only matched.
    is_lone = len(first.members) == 1 and not first.references
    if is_lone and len(second.counted) > 1 and found.share < MEMBER_SHARE:
        return False
    if len(second.members) >= MOST_MEMBERS and not first.references:
        return True  # it is only counted
    # A collage would bring another camera's noise along; a reference is in its fingerprint anyway.
    is_naming = len(second.members) == len(second.references) == 1 and is_established(first)
    if not is_naming and assess_support(found.parts).is_partial:
        return False
    # A pattern that gave this much would show in the fingerprint's own echoes, checked later.
    if is_established(second) and found.share >= CLEAR_SHARE:
        return True
    return bool(found.repeats) or echo_share(first, second, found.turn) <= SYNTHETIC_SHARE_OF_A_LINK
