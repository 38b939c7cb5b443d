import hashlib
import io
import zipfile

from PIL import Image
from playwright.sync_api import expect

from printing import assert_numbered, fits_a_phone, printed
from simulated import jpeg, picture, read_rows, saved

PATIENCE = 120_000


def test_photos_chosen_by_keyboard_get_a_verdict_a_sentence_and_a_plot(server, page):
    requested, errors = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(server.url)
    expect(page.locator("#case")).to_contain_text("camera0, camera1", timeout=PATIENCE)
    files = {"<img src=x>.jpg": jpeg(0, 900), "stranger.jpg": jpeg(7, 902), "notes.txt": b"text"}
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Tab")
        expect(page.locator("#photos")).to_be_focused()
        page.keyboard.press("Space")
    chooser.value.set_files(
        [{"name": name, "mimeType": "image/jpeg", "buffer": data} for name, data in files.items()]
    )
    expect(page.get_by_role("status")).to_have_text("3 of 3 done.", timeout=PATIENCE)
    expect(page.locator("article h2")).to_have_text(["Match: camera0", "No match", "Unreadable"])
    expect(page.locator("article p.name")).to_have_text(list(files))
    matched, stranger, text = page.locator("article").all()
    expect(matched).to_contain_text("carries the sensor noise of the camera “camera0”")
    expect(text).to_contain_text("not a JPEG")
    for card, passes in ((matched, True), (stranger, False)):
        bar, line = card.locator("rect").first.bounding_box(), card.locator("line").bounding_box()
        assert (bar["x"] + bar["width"] > line["x"]) == passes
    assert all(url.startswith(f"{server.url}/") for url in requested)
    assert errors == []


def zipped(files):
    with zipfile.ZipFile(stored := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return stored.getvalue()


def drop(page, *paths):
    """As from a file manager, which alone can drop a folder."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 500, "y": 180, "data": data})


def test_a_dropped_folder_and_archive_are_judged_summed_up_and_saved(
    server, collection, page, tmp_path
):
    (folder := tmp_path / "card" / "DCIM").mkdir(parents=True)
    (folder / "copy.jpg").write_bytes(saved(Image.open(collection[1] / "camera0/0.jpg")))
    (folder / "turned.png").write_bytes(turned := saved(picture(1, 901).rotate(90), "PNG"))
    (tmp_path / "=1.zip").write_bytes(zipped({"a.jpg": jpeg(1, 901), "b.jpg": jpeg(2, 904)}))
    (tmp_path / "many.zip").write_bytes(zipped({f"{n}.jpg": b"x" for n in range(65)}))
    page.goto(server.url)
    drop(page, folder.parent, tmp_path / "=1.zip", tmp_path / "many.zip")
    expect(page.get_by_role("status")).to_have_text("4 of 4 done.", timeout=PATIENCE)
    names = ["card/DCIM/copy.jpg", "card/DCIM/turned.png", "=1.zip!/a.jpg", "=1.zip!/b.jpg"]
    expect(page.locator("article p.name")).to_have_text([*names, "many.zip"])
    expect(page.locator("#counts li")).to_have_text(
        ["2 Match: camera1", "1 Not scored: a copy", "1 No match, group g3", "1 Not checked"]
    )
    copy, match, _, unknown, many = page.locator("article").all()
    assert copy.locator("figure").count() == 0 and match.locator(".support rect.carries").count()
    expect(match).to_contain_text(hashlib.sha256(turned).hexdigest())
    expect(match).to_contain_text("turned by 90°")
    expect(unknown).to_contain_text("group g3, an unknown camera")
    expect(many).to_contain_text("more than 64 files")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as CSV").click()
    rows = read_rows(download.value.path())
    assert [row["path"] for row in rows] == [*names[:2], *(f"'{n}" for n in names[2:]), "many.zip"]
    assert [row["camera"] for row in rows] == ["camera0", "camera1", "camera1", "", ""]
    assert_numbered(printed(page), page.inner_text("#case").partition(".")[0])
    assert fits_a_phone(page)


def test_a_page_of_another_site_is_refused(server, page):
    # To a browser, the same server under its other name is another site.
    page.goto(server.url.replace("127.0.0.1", "localhost") + "/openapi.json")
    with page.expect_response(f"{server.url}/v1/identify") as posted:
        page.evaluate(
            """(action) => document.body.appendChild(
                Object.assign(document.createElement("form"), { action, method: "POST" })
            ).submit()""",
            f"{server.url}/v1/identify",
        )
    assert posted.value.status == 403
