"""The door alone, in front of an echo: nothing here binds a port."""

import asyncio

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.requests import Request
from starlette.responses import Response

from cgap_serve import settings
from cgap_serve.door import Door

TOKEN = "a-long-token"
MEGABYTE = bytes(1_000_000)


async def echo(scope, receive, send):
    await Response(await Request(scope, receive).body())(scope, receive, send)


def door(app=echo, token=""):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CGAP_TOKEN", token)
        patch.setenv("CGAP_MAX_UPLOAD_MB", "2")
        return Door(app)


async def knock(app, method="POST", path="/v1/identify", client="127.0.0.1", **options):
    transport = httpx.ASGITransport(app, client=(client, 5000))
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost:8000") as http:
        return await http.request(method, path, **options)


def status(app, *arguments, **options):
    return asyncio.run(knock(app, *arguments, **options)).status_code


async def streamed(chunks):
    for chunk in chunks:
        yield chunk


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Origin": "http://localhost:8000"}, 200),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "http://localhost:9000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "rebound.example:8000", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
    ],
)
def test_only_programs_and_the_own_page_get_in(headers, expected):
    assert status(door(), headers=headers) == expected


@given(st.ip_addresses(v=4) | st.ip_addresses(network="127.0.0.0/8"))
def test_without_a_token_only_loopback_clients_get_in(address):
    assert status(door(), client=str(address)) == (200 if address.is_loopback else 403)


@given(
    st.binary(max_size=20) | st.just(TOKEN.encode()), st.sampled_from(["127.0.0.1", "192.0.2.1"])
)
def test_with_a_token_every_client_needs_it(token, client):
    headers = {b"Authorization": b"Bearer " + token}
    expected = 200 if token == TOKEN.encode() else 401
    assert status(door(token=TOKEN), client=client, headers=headers) == expected


def test_only_what_says_nothing_about_the_case_is_open():
    guarded = door(token=TOKEN)
    assert {status(guarded, "GET", path) for path in ("/", "/page/page.js", "/healthz")} == {200}
    assert {status(guarded, "GET", path) for path in ("/v1/cameras", "/metrics")} == {401}


@given(st.lists(st.binary(max_size=50), max_size=8))
def test_a_body_arrives_whole_however_it_is_cut(chunks):
    assert asyncio.run(knock(door(), content=streamed(chunks))).content == b"".join(chunks)


@pytest.mark.parametrize(("headers", "read"), [({}, 3), ({"Content-Length": "50000000"}, 0)])
def test_an_oversized_body_is_refused_before_it_is_read(headers, read):
    chunks, guarded = iter([MEGABYTE] * 50), door()
    assert status(guarded, content=streamed(chunks), headers=headers) == 413
    assert 50 - len(list(chunks)) == read
    assert (guarded.uploads, guarded.held_bytes) == (0, 0)


@pytest.mark.parametrize(
    ("body", "admitted"), [(b"x", settings.MOST_UPLOADS), (2 * MEGABYTE, 4)], ids=["many", "large"]
)
def test_overload_is_refused_and_passes(body, admitted):
    async def crowd():
        release = asyncio.Event()

        async def slow(*arguments):
            await release.wait()
            await echo(*arguments)

        guarded = door(slow)
        calls = [asyncio.create_task(knock(guarded, content=body)) for _ in range(admitted + 1)]
        await asyncio.wait(calls, timeout=30, return_when=asyncio.FIRST_COMPLETED)
        release.set()
        return [*await asyncio.gather(*calls), await knock(guarded, content=body)]

    responses = asyncio.run(crowd())
    (refused,) = (response for response in responses if response.status_code != 200)
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")


def test_a_stalled_upload_ends(monkeypatch):
    async def stalled():
        yield b"x"
        await asyncio.sleep(30)

    monkeypatch.setattr(settings, "SECONDS_TO_UPLOAD", 0.05)
    assert status(door(), content=stalled()) == 408
