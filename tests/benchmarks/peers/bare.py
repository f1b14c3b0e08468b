"""The limit: an ASGI app that reads the whole request, then sends as many bytes back."""

_CHUNK = bytes(2**18)

bytes(2**24)  # once it has freed a large block, glibc stops returning each chunk to the system


async def app(scope, receive, send):
    size, has_more = 0, True
    while has_more:
        message = await receive()
        size += len(message.get("body", b""))
        has_more = message.get("more_body", False)
    headers = [(b"content-length", b"%d" % size)]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    while size > len(_CHUNK):
        await send({"type": "http.response.body", "body": _CHUNK, "more_body": True})
        size -= len(_CHUNK)
    await send({"type": "http.response.body", "body": _CHUNK[:size]})
