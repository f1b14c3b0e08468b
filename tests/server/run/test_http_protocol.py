"""What one connection may do, on a real uvicorn server with short timeouts."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager
from functools import partial

import pytest
import uvicorn
from starlette.requests import Request
from starlette.responses import Response

from tests.server.waiting import until
from zscale.server.run.http_protocol import TunedHttpProtocol

SHORT, NEVER = 0.2, 600  # seconds
GET = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"


async def app(scope, receive, send):
    """Answers with the query and the body."""
    if scope["path"] == "/slow":
        await asyncio.sleep(3 * SHORT)
    body = b"" if scope["path"] == "/early" else await Request(scope, receive).body()
    padding = bytes(2**25 * (scope["path"] == "/large"))
    await Response(b"<" + scope["query_string"] + body + padding + b">")(scope, receive, send)


class Caller:
    def __init__(self, reader, writer, server):
        self.reader, self.writer, self.connections = reader, writer, server.server_state.connections

    async def ask(self, request):
        self.writer.write(request)
        return await self.reader.readuntil(b">")

    async def problem(self):
        head, _, body = (await self.reader.read()).partition(b"\r\n\r\n")
        assert b"application/problem+json" in head
        problem = json.loads(body)
        return int(head.split()[1]), problem["code"]


@asynccontextmanager
async def connected(*, keep_alive=NEVER, stall=NEVER, max_head=1000):
    protocol = partial(TunedHttpProtocol, max_head_bytes=max_head, stall_seconds=stall)
    options = {"lifespan": "off", "log_config": None, "timeout_keep_alive": keep_alive}
    server = uvicorn.Server(uvicorn.Config(app, http=protocol, ws="none", **options))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        reader, writer = await asyncio.open_connection(*listener.getsockname(), limit=2**20)
        try:
            async with asyncio.timeout(30):
                await until(lambda: server.server_state.connections)
                yield Caller(reader, writer, server)
        finally:
            writer.transport.abort()
            server.should_exit = True
            await serving


pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


def head_of(size):
    start = b"GET / HTTP/1.1\r\nX-Note: "
    return start + b"x" * (size - len(start) - 4) + b"\r\n\r\n"


async def test_an_idle_connection_is_closed_but_not_one_with_a_slow_request():
    async with connected(keep_alive=SHORT, stall=SHORT) as caller:
        for request in (GET, GET.replace(b"/ ", b"/slow "), GET):
            assert (await caller.ask(request)).startswith(b"HTTP/1.1 200")
        assert await caller.reader.read() == b""


async def test_between_requests_a_caller_may_be_silent_for_longer_than_a_stall():
    async with connected(stall=SHORT) as caller:
        await caller.ask(GET)
        await asyncio.sleep(3 * SHORT)
        assert (await caller.ask(GET)).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"\r\n",
        b"GET / HTTP/1.1\r\nHo",
        GET + b"GET / HT",
        b"GET /large HTTP/1.1\r\n\r\n",
        b"GET /large HTTP/1.1\r\nConnection: close\r\n\r\n",
        b"POST /early HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf",
        head_of(2000),
    ],
    ids=lambda sent: repr(sent[:40]),
)
async def test_a_caller_who_stops_is_dropped(sent):
    async with connected(stall=SHORT) as caller:
        caller.writer.write(sent)
        await until(lambda: not caller.connections)


async def test_a_head_that_trickles_in_is_a_408():
    async with connected(stall=SHORT, max_head=2**20) as caller:
        caller.writer.write(b"GET / HTTP/1.1\r\n")
        while caller.connections:
            caller.writer.write(b"A: b\r\n")
            await asyncio.sleep(SHORT / 10)
        assert await caller.problem() == (408, "stalled")


async def test_a_head_may_fill_its_limit_and_a_body_does_not_count():
    async with connected() as caller:
        upload = b"POST / HTTP/1.1\r\nContent-Length: 5000\r\n\r\n" + b"x" * 5000
        for request in (head_of(1000), upload, head_of(1000)):
            assert (await caller.ask(request)).startswith(b"HTTP/1.1 200")
        caller.writer.write(head_of(1001))
        assert await caller.problem() == (431, "too_large")


async def test_a_caller_who_is_still_sending_gets_the_431():
    async with connected() as caller:
        caller.writer.write(head_of(2**24))
        await caller.writer.drain()
        assert await caller.problem() == (431, "too_large")


async def test_trailers_have_the_limit_of_a_head():
    async with connected() as caller:
        start = b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n"
        caller.writer.write(start + b"A: b\r\n" * 1000)
        assert await caller.problem() == (431, "too_large")


async def test_a_query_may_be_as_long_as_a_head():
    async with connected(max_head=2**20) as caller:
        query = b"a=" + b"1" * 100_000
        assert (await caller.ask(b"GET /?%s HTTP/1.1\r\n\r\n" % query)).endswith(b"<%s>" % query)


@pytest.mark.parametrize("sent", [b"not HTTP\r\n\r\n", b"CONNECT localhost:1 HTTP/1.1\r\n\r\n"])
async def test_what_is_no_request_is_a_400(sent):
    async with connected() as caller:
        caller.writer.write(sent)
        assert await caller.problem() == (400, "unreadable")


@pytest.mark.parametrize(
    "body",
    [b"Content-Length: 4\r\n\r\ndata", b"Transfer-Encoding: chunked\r\n\r\n4\r\ndata\r\n0\r\n\r\n"],
)
async def test_an_offer_of_http_2_is_passed_over(body):
    head = b"POST /?q HTTP/1.1\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n"
    async with connected() as caller:
        assert (await caller.ask(head + body)).endswith(b"<qdata>")
        caller.writer.write(head + body[:-6])
        await asyncio.sleep(0.05)
        assert (await caller.ask(body[-6:])).endswith(b"<qdata>")


async def test_pipelined_requests_are_read_no_faster_than_they_are_answered():
    async with connected(max_head=2**20) as caller:
        caller.writer.write(head_of(1000) * 3000)
        [connection] = caller.connections
        for _ in range(3000):
            await caller.reader.readuntil(b">")
            assert len(connection.pipeline) < 1000
