from playwright.sync_api import expect

from simulated import jpeg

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
    expect(page.locator("article .path")).to_have_text(list(files))
    matched, stranger, text = page.locator("article").all()
    expect(matched).to_contain_text("carries the sensor pattern of the camera “camera0”")
    expect(text).to_contain_text("not a JPEG")
    for card, passes in ((matched, True), (stranger, False)):
        bar, line = card.locator("rect").first.bounding_box(), card.locator("line").bounding_box()
        assert (bar["x"] + bar["width"] > line["x"]) == passes
    assert all(url.startswith(f"{server.url}/") for url in requested)
    assert errors == []


def test_a_dropped_photo_is_judged(server, page):
    page.goto(server.url)
    dropped = page.evaluate_handle(
        """(bytes) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], "dropped.jpg"));
            return transfer;
        }""",
        list(jpeg(1, 901)),
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    expect(page.locator("article h2")).to_have_text("Match: camera1", timeout=PATIENCE)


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
