"""The keep-alive timeout, on a real uvicorn server with a short one."""

import asyncio
import socket
from functools import partial

import uvicorn
from starlette.responses import PlainTextResponse

from zscale.server.run.http_protocol import TunedHttpProtocol

KEEP_ALIVE_SECONDS = 0.2


async def app(scope, receive, send):
    if scope["path"] == "/slow":
        await asyncio.sleep(2 * KEEP_ALIVE_SECONDS)
    await PlainTextResponse("done")(scope, receive, send)


async def answers_until_closed(requests):
    """Send each request once the one before is answered, then read until the server closes."""
    options = {"lifespan": "off", "log_config": None, "timeout_keep_alive": KEEP_ALIVE_SECONDS}
    server = uvicorn.Server(
        uvicorn.Config(
            app, http=partial(TunedHttpProtocol, max_head_bytes=1000, stall_seconds=9), **options
        )
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        try:
            async with asyncio.timeout(30):
                answers = []
                for path in requests:
                    writer.write(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
                    answers.append(await reader.readuntil(b"done"))
                assert await reader.read() == b""
                return answers
        finally:
            writer.close()
            server.should_exit = True
            await serving


def test_an_idle_connection_is_closed_but_not_one_with_a_slow_request():
    answers = asyncio.run(answers_until_closed(["/", "/slow", "/", "/"]))
    assert [answer[:12] for answer in answers] == [b"HTTP/1.1 200"] * 4
