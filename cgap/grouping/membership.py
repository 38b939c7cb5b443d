"""What it takes to become part of a fingerprint: more than a match, as others will rest on it."""

from cgap.grouping.comparison import Comparison
from cgap.grouping.echoes import SYNTHETIC_SHARE_OF_A_LINK, echo_share
from cgap.grouping.fingerprint import MOST_MEMBERS, Fingerprint
from cgap.grouping.support import assess_support


def may_join(first: Fingerprint, second: Fingerprint, found: Comparison, threshold: float) -> bool:
    if found.parts is None or not found.links(threshold):
        return False
    if len(second.members) >= MOST_MEMBERS and not first.references:
        return True  # it is only counted
    # A collage would bring another camera's noise along.
    if assess_support(found.parts).is_partial:
        return False
    return bool(found.repeats) or echo_share(first, second, found.turn) <= SYNTHETIC_SHARE_OF_A_LINK
