"""Reason codes in plain words. Nothing else depends on them."""

from cgap.matching.decision import Reason
from cgap.verdicts.rulings import Ruling

REASONS = {
    Reason.MATCH: "",
    Reason.PARTIAL_MATCH: (
        "only part of the photo supports the match, as in a collage or a splice, or where the "
        "camera smoothed its noise away"
    ),
    Reason.COPY: "a copy of reference {reference}",
    Reason.EDITED_COPY: (
        "a copy of reference {reference}, but part of it differs, as when something is pasted over"
    ),
    Reason.ABSENT: (
        "no sensor noise of {camera}; an unedited photo of this brightness and texture from it "
        "would very likely have been found"
    ),
    Reason.LOW_POWER: (
        "no sensor noise of {camera}, but the test had too little power: a photo like this one "
        "from it could have been missed"
    ),
    Reason.SAME_PICTURE: (
        "shows the same picture as a photo of {camera} (a burst, a tripod shot or an edited "
        "copy), and has no independent match"
    ),
    Reason.SHARED_CONTENT: (
        "shares visible content with photos of {camera}, such as a watermark or a caption, and "
        "has no match without it"
    ),
    Reason.PARTIAL: "only part of the photo ({support}) carries the sensor noise of {camera}",
    Reason.PATCHY: (
        "what it shares with {camera} lies in a few spots, not over the frame as sensor noise does"
    ),
    Reason.ECHOES: (
        "the noise that it shares with {camera} repeats across the frame, as grain added by "
        "software does, and too little is left without that"
    ),
    Reason.STREAKS: (
        "what it shares with {camera} runs one way only, so it is a pattern of the model or its "
        "software, not sensor noise"
    ),
    Reason.HIGH_BAND_ONLY: (
        "what it shares with {camera} is missing from the low frequencies, so it is a pattern of "
        "the model or its software, not sensor noise"
    ),
    Reason.BLURRED_ONLY: (
        "what it shares with {camera} lies in the blurred areas only, as the noise that software "
        "adds in portrait mode does"
    ),
    Reason.TOO_FAINT: (
        "reaches {share:.0%} of the score that a photo from {camera} should, as a second body of "
        "the same model or a heavily edited photo would"
    ),
    Reason.UNMEASURED: (
        "too faint to tell {camera} from a second body of its model, with only one other photo to "
        "go by; add references"
    ),
    Reason.OTHER_BODY: (
        "its own group explains it far better than {camera}, as with a second body of the model"
    ),
    Reason.SEVERAL_CAMERAS: "carries the sensor noise of {rivals}, as a collage would",
    Reason.SEVERAL_NAMES: "its sensor is enrolled under more than one name: {rivals}",
    Reason.DISPUTED_REFERENCE: "it links only to a disputed reference of {camera}, {reference}",
    Reason.REFERENCES_DISAGREE: "the references of {camera} disagree about it: one may be misfiled",
    Reason.NOT_COMPARABLE: (
        "its shape fits no known camera's frame, whole or cut, so the test could not have found one"
    ),
    Reason.NO_CAMERA: "no known camera to compare it with, so it was only grouped",
    Reason.NOT_SEARCHED: "not searched as a crop: the case's budget for deep searches was spent",
}
SAME_PICTURE_NOTE = "shows the picture of reference {}, which was left out of its score"
CAUTIONS = {
    Reason.ECHOES: (
        "its software adds grain that other phones share. Only sensor noise beyond that counts, so "
        "many of its photos will be inconclusive. Ten or more bright, smooth references help; so "
        "may another resolution or mode, if the evidence was taken in it too."
    ),
    **dict.fromkeys(
        (Reason.STREAKS, Reason.HIGH_BAND_ONLY),
        "its references share a fine pattern that is no sensor noise, and that others of its model "
        "may have. Use whole, unedited photos of a bright wall or sky.",
    ),
    Reason.BLURRED_ONLY: (
        "its references share the noise that portrait mode adds. Use photos taken without it."
    ),
    Reason.LOW_POWER: (
        "its references share too little sensor noise, so most of its photos will be missed. Add "
        "ten or more unedited photos of a bright wall or sky, all from one lens and without zoom."
    ),
}


def explain(ruling: Ruling, support: str = "") -> str:
    signal, reason = ruling.signal, ruling.decision.reason
    if not signal:
        return REASONS[reason]
    text = REASONS[reason].format(
        camera=" and ".join(signal.entry.claimants),
        rivals=" and ".join(ruling.rivals),
        reference=(signal.copy.second if signal.copy else signal.entry.anchor).path,
        share=signal.evidence.share,
        support=support,
    )
    repeated = [pair.second.path for pair in signal.evidence.near_duplicates if pair.second.camera]
    if repeated and reason in (Reason.MATCH, Reason.PARTIAL_MATCH):
        return "; ".join(filter(None, (text, SAME_PICTURE_NOTE.format(repeated[0]))))
    return text


def caution(camera: str, code: str) -> str:
    return f"{camera}: {CAUTIONS[Reason(code)]}"
