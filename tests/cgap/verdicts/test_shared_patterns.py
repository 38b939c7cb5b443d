"""Whatever is stamped on photos of several cameras must neither match nor group them."""

import pytest

from situations import app_bars, assert_safe, dither, edited_case, logo, matched_share, text

UNEVEN_ROWS = [5, 48, 83, 131, 170, 222, 259, 310, 344, 391, 440, 478]
# Each edit, and the share of true matches that must survive it.
EDITS = {
    "none": (lambda image: image, 1),
    "watermark": (text(44, 128, [230]), 0.9),
    "caption": (text(20, 255, [470], colour=0), 0.9),
    "logo": (logo, 0.8),
    "app bars": (app_bars, 0.9),
    "tiled text": (text(26, 13, range(10, 512, 70)), 0),
    "dense text": (text(24, 25, UNEVEN_ROWS), 0),
    "barely visible text": (text(24, 5, UNEVEN_ROWS), 0),
    "small print": (text(11, 12, range(0, 512, 13)), 0),
    "dither 8": (dither(8, 8), 0.9),
    "dither 100 x 75": (dither(100, 75), 0.8),
    "dither 128": (dither(128, 128), 0.8),
    "faint dither 128": (dither(128, 128, amplitude=0.6), 0.8),
    "dither 256": (dither(256, 256), 0.5),
    "dither in brickwork": (dither(96, 160, skew=50), 0),
}


@pytest.mark.parametrize("references_too", [True, False], ids=["everywhere", "pool only"])
@pytest.mark.parametrize("name", EDITS)
def test_stamp_links_nothing_and_spares_true_matches(name, references_too):
    edit, least = EDITS[name]
    findings = edited_case(edit, references_too=references_too)
    assert_safe(findings)
    assert matched_share(findings, {"0.0", "1.0"}) >= least


@pytest.mark.parametrize("first_model", [4, 8])
@pytest.mark.parametrize("name", ["barely visible text", "small print"])
def test_faint_print_does_not_enter_a_fingerprint_with_its_true_photos(name, first_model):
    findings = edited_case(EDITS[name][0], references_too=False, first_model=first_model)
    assert_safe(findings)
    assert any(finding.camera for finding in findings)


@pytest.mark.parametrize("quality", [5, 10, 30, 50])
def test_heavy_blocking_links_nothing(quality):
    assert_safe(edited_case(lambda image: image, quality=quality))


def test_pattern_that_cannot_be_removed_is_inconclusive_and_says_why():
    findings = edited_case(dither(61, 600, skew=47, amplitude=4))
    assert {finding.verdict for finding in findings} == {"inconclusive"}
    assert all("software" in finding.reason and not finding.group for finding in findings)
