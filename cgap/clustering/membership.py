"""What it takes to become part of a fingerprint: more than a match, as others will rest on it."""

from dataclasses import replace
from math import prod

from cgap.matching import fitted
from cgap.matching.comparison import Evidence, compare
from cgap.matching.decision import Reason, beyond_same_model, decide
from cgap.matching.fingerprint import Fingerprint, Member

ESTABLISHED_MEMBERS = 3
# Of the least share for a match. One photo of a second body would draw in the next.
MEMBER_MARGIN = 1.3


def is_established(group: Fingerprint) -> bool:
    return len(group.counted) >= ESTABLISHED_MEMBERS


def may_pair(first: Fingerprint, second: Fingerprint, found: Evidence, threshold: float) -> bool:
    """Whether two single photos that cannot be told from two bodies may await a third."""
    are_single = len(first.members) == len(second.members) == 1
    return are_single and found.spread_score >= threshold and not beyond_same_model(found)


def may_join(first: Fingerprint, second: Fingerprint, found: Evidence, threshold: float) -> bool:
    is_single = len(first.members) == 1 and not first.references and found.is_measured
    if found.share < (MEMBER_MARGIN if is_single else 1) * fitted.LEAST_SHARE:
        return False
    reason = decide(found, threshold).reason
    # A collage would bring another camera's noise along; a reference is in its fingerprint anyway.
    is_naming = len(second.members) == len(second.references) == 1 and is_established(first)
    return reason == Reason.MATCH or (is_naming and reason == Reason.PARTIAL_MATCH)


def holds_up(found: Evidence, threshold: float) -> bool:
    """For a member that has linked already, so that it need not pass the threshold again."""
    if found.score < threshold:
        return found.share >= fitted.LEAST_SHARE
    return decide(found, threshold).is_match


def against_the_rest(member: Member, group: Fingerprint) -> Evidence:
    return compare(group.only([member]), group)


def merge(first: Fingerprint, second: Fingerprint, found: Evidence, round: int) -> Fingerprint:
    """`first` folded into `second`, whose frame it keeps. A repeated picture counts once."""
    repeated = {p.first for p in found.near_duplicates if p.first.counted and p.second.counted}
    joining = [
        replace(
            member,
            transform=member.transform.then(found.transform),
            counted=member.counted and member not in repeated,
            round=member.round if member.camera else round,
        )
        for member in first.members
        if member.camera or member not in repeated
    ]
    merged = second.joined(joining, first.size)
    views = [(seen, lying.then(found.transform)) for seen, lying in first.views]
    if not views and merged.pooled >= first.pooled:
        return merged
    return replace(merged, pooled=merged.pooled or first.pooled, views=(*second.views, *views))


def with_view(camera: Fingerprint, found: Evidence) -> Fingerprint:
    """Every photo of that shape is then tried at the transform that a search found for a group."""
    return replace(camera, views=(*camera.views, (found.frame, found.transform)))


def rank(fingerprint: Fingerprint) -> tuple[int, bool, int, int]:
    """The higher of two absorbs the other: the finer grid, and a reference before its copies."""
    area = prod(fingerprint.frame.shape) * (1 + fingerprint.frame.is_shrunk)
    return area, bool(fingerprint.references), len(fingerprint.members), fingerprint.size


def alone(member: Member) -> Fingerprint:
    """A member on its own again."""
    fresh = Member(member.residual, member.path, member.sha256, member.traces, member.camera)
    return Fingerprint(member.residual.frame, (fresh,))
