"""What several operations do: get JSON, follow a list's pages, and pass on warnings."""

from typing import Any

from zscale.client.encoding.options import as_texts
from zscale.client.messages import Json, Operation, ServiceRequest, ServiceResponse, notices_in
from zscale.client.notices import warn

_PAGE_SIZE = 1000


def get_json(path: str, **query: Any) -> Operation[Json]:
    """Get a JSON object. Query values that are None are left out."""
    response = yield ServiceRequest("GET", path, as_texts(query))
    return dict(response.json())


def get_items(path: str, limit: int | None, **query: Any) -> Operation[list[Json]]:
    """Get a list page by page, up to its end or to `limit` items."""
    items: list[Json] = []
    while True:
        size = _PAGE_SIZE if limit is None else min(_PAGE_SIZE, limit - len(items))
        page = yield from get_json(path, limit=size, **query)
        items += page["items"]
        query["cursor"] = page["next_cursor"]
        if page["next_cursor"] is None or len(items) == limit:
            return items


def json_with_warnings(response: ServiceResponse) -> Json:
    """Return the JSON answer, and issue each of its `warnings` as a `DataWarning`."""
    answer: Json = response.json()
    warn(notices_in(answer["warnings"]))
    return answer
