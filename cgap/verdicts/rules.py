"""The rules that turn a photo's comparisons into a verdict."""

from dataclasses import dataclass, replace

import numpy as np

from cgap.grouping.comparison import LEAST_SHARE, Comparison, compare, contradicts
from cgap.grouping.echoes import SYNTHETIC_SHARE_OF_A_LINK, echo_share
from cgap.grouping.fingerprint import Fingerprint
from cgap.grouping.membership import CLEAR_SHARE
from cgap.grouping.support import assess_support
from cgap.verdicts.catalogue import Entry
from cgap.verdicts.scoring import Scorer

# Of two fingerprints that both link, one wins only if it explains the photo this much better.
CLEAR_LEAD = 1.8
# Below this many members, a fingerprint's own halves are too faint to show echoes.
FEW_MEMBERS = 6
OTHER_BODY = "its own group explains it far better, as with a second body of the same model"
COLLAGE = "carries the sensor noise of {}, as a collage would"
FAINT = (
    "reaches {:.0%} of the score that a photo from {} should, as a second body of the same model "
    "or a heavily edited photo would"
)
COPY = "a copy of reference {}"
SAME_PICTURE = "shows the picture of reference {}, which was left out of its score"
PARTIAL = "only part of the window supports the match, as in a collage or a splice"
OTHER_LENS_SETTING = (
    "matches a group that links to the references once slightly rescaled, as at another zoom or "
    "focus setting"
)
SYNTHETIC = (
    "the noise that it shares with {} repeats across the frame, as noise added by software does"
)


@dataclass(frozen=True)
class Ruling:
    verdict: str
    entry: Entry | None = None  # the sensor that took the photo
    camera: str = ""
    reason: str = ""
    support: str = ""
    is_open: bool = False  # the window only fell short, so a second look may settle it


def rule_on(scorer: Scorer) -> Ruling:
    catalogue, photo = scorer.catalogue, scorer.photo
    threshold = catalogue.thresholds.match
    signals = {catalogue.entries[place]: found for place, found in scorer.signals.items()}
    for entry, found in signals.items():
        if original := _copied_reference(found):
            return _name(entry, COPY.format(original))

    linked = {
        entry: found
        for entry, found in signals.items()
        if found.links(threshold)
        and (found.may_name_a_camera or not entry.claimants)
        and not _is_synthetic(photo, entry, found)
    }
    linked = {
        entry: found
        for entry, found in linked.items()
        if not any(_outdoes(rival, found) for rival in linked.values())
    }
    known = sorted((e for e in linked if e.claimants), key=lambda e: not e.fingerprint.cameras)
    if len({entry.fingerprint.cameras or entry.claimants for entry in known}) > 1:
        names = " and ".join(sorted({name for entry in known for name in entry.claimants}))
        return Ruling("inconclusive", reason=COLLAGE.format(names))
    if known:
        return _rule_on_link(photo, known[0], linked[known[0]], threshold)

    home = max(linked, key=lambda entry: linked[entry].score, default=None)
    doubts = [
        doubt
        for entry, found in sorted(signals.items(), key=lambda item: -item[1].score)
        if entry.claimants and (doubt := _doubt(entry, found, threshold, has_home=bool(home)))
    ]
    # Grouping may have placed it where it falls short on its own, or beside its copies.
    homes = (e for e, found in signals.items() if found.has_copy and not e.synthetic)
    home = home or next(homes, None)
    is_open = not any(
        entry.synthetic or any(repeat.second.camera for repeat in found.repeats)
        for entry, found in signals.items()
    )
    if doubts:
        return Ruling("inconclusive", home, reason=doubts[0], is_open=is_open)
    passed = any(entry.claimants and found.score >= threshold for entry, found in signals.items())
    return Ruling("no_match", home, reason=OTHER_BODY if passed else "", is_open=is_open)


def _outdoes(rival: Comparison, found: Comparison) -> bool:
    # A link to a single reference rests on an assumed strength, and yields to a measured one.
    is_surer = not found.certainty and rival.certainty > 0 and rival.strength > found.strength
    return is_surer or rival.share > CLEAR_LEAD * found.share


def _copied_reference(found: Comparison) -> str:
    copied = (repeat.second for repeat in found.repeats if repeat.is_copy)
    return next((member.path for member in copied if member.camera), "")


def _is_synthetic(photo: Fingerprint, entry: Entry, found: Comparison) -> bool:
    if entry.synthetic:
        return True
    is_clear = not entry.echo or found.share >= CLEAR_SHARE
    if is_clear and len(entry.fingerprint.counted) >= FEW_MEMBERS:
        return False
    others = entry.fingerprint
    if len(found.repeats) < len(others.counted):
        others = others.without(repeat.second for repeat in found.repeats)
    return echo_share(photo, others, found.turn) > SYNTHETIC_SHARE_OF_A_LINK


def _name(entry: Entry, note: str) -> Ruling:
    """The verdict for a photo from this entry's sensor."""
    cameras = entry.fingerprint.cameras
    if len(cameras) == 1:
        return Ruling("match", entry, cameras[0], note)
    if cameras:
        doubt = f"its sensor is enrolled under more than one name: {' and '.join(cameras)}"
    else:
        reference = entry.fingerprint.references[0]
        doubt = f"it links only to a disputed reference of {reference.camera}, {reference.path}"
    return Ruling("inconclusive", entry, reason="; ".join(filter(None, (note, doubt))))


def _rule_on_link(photo: Fingerprint, entry: Entry, found: Comparison, threshold: float) -> Ruling:
    if entry.fingerprint.pooled and _references_split(
        photo, entry.fingerprint, found.turn, threshold
    ):
        reason = f"the references of {entry.claimants[0]} disagree about it: one may be misfiled"
        return Ruling("inconclusive", reason=reason)
    assert found.parts is not None
    support = assess_support(found.parts)
    notes = [
        SAME_PICTURE.format(repeat.second.path) for repeat in found.repeats if repeat.second.camera
    ][:1]
    if all(member.borrowed for member in entry.fingerprint.references):
        notes.append(OTHER_LENS_SETTING)
    if support.is_partial:
        notes.append(PARTIAL)
    return replace(_name(entry, "; ".join(notes)), support=support.map)


def _references_split(photo: Fingerprint, pooled: Fingerprint, turn: int, threshold: float) -> bool:
    """Whether the photo links to some references that as many others contradict."""
    alone = (Fingerprint((member,)) for member in pooled.references if member.counted)
    found = [compare(photo, reference, turn) for reference in alone]
    best = max(found, key=lambda one: one.score)
    if best.score < threshold:
        return False
    scores, due = np.array([(one.score, one.expected * best.share) for one in found]).T
    return bool(contradicts(scores, due).sum() >= (scores > LEAST_SHARE * due).sum())


def _doubt(entry: Entry, found: Comparison, threshold: float, *, has_home: bool) -> str:
    """Why a signal from a known camera is no match, or nothing if it needs no second look."""
    name = " and ".join(entry.claimants)
    support = assess_support(found.parts) if found.parts else None
    if found.links(threshold) and found.may_name_a_camera:
        return "" if has_home else SYNTHETIC.format(name)
    if (
        support
        and support.is_partial
        and support.best_part > threshold
        and not found.rests_on_content
    ):
        return f"only part of the window ({support.map}) carries the sensor noise of {name}"
    if has_home:
        return ""
    if entry.synthetic and found.score >= threshold:
        return SYNTHETIC.format(name)
    if found.score >= threshold and not found.may_name_a_camera:
        return (
            f"too faint to tell {name} from a second body of its model, with only one other photo "
            "to go by; add references"
        )
    if found.has_copy:
        return f"grouped with {name}, but its own score is too low for a match"
    if found.repeats:
        return (
            f"shows the same picture as a photo of {name} (a burst, a tripod shot or an edited "
            "copy), and has no independent match"
        )
    if found.pattern.any() or found.rests_on_content:
        return (
            f"shares visible content with photos of {name}, such as a watermark or a caption, "
            "and has no match without it"
        )
    if found.score < threshold:
        return ""
    if not found.beyond_same_model:
        return FAINT.format(found.share, name)
    return (
        f"what it shares with {name} lies in a few spots, not over the frame as sensor noise does"
    )
