"""What a page says once it is printed."""

import pypdfium2


def squeezed(text):
    """Without the white space at which lines may break. PDFium marks a hyphen there."""
    return "".join(text.split()).replace("\x02", "-").replace("\ufffe", "-")


def printed(page):
    """The text of each A4 page, without whatever lies beyond the paper."""
    document = pypdfium2.PdfDocument(page.pdf(format="A4", prefer_css_page_size=True))
    return [squeezed(paper.get_textpage().get_text_bounded()) for paper in document]


def assert_whole(papers, texts):
    assert [text for text in texts if not any(squeezed(text) in paper for paper in papers)] == []


def assert_numbered(papers, heading):
    for number, paper in enumerate(papers, 1):
        assert_whole([paper], [heading, f"page {number} of {len(papers)}"])


def fits_a_phone(page):
    page.set_viewport_size({"width": 340, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth") <= 340
