"""The route that tells callers what their own key may do."""

from typing_extensions import TypedDict  # pydantic cannot read the standard one before 3.12

from zscale.options import Options
from zscale.server.access import Permission
from zscale.server.schemas.requests import DatasetId
from zscale.server.transport.call import Call
from zscale.server.transport.response import Response
from zscale.server.transport.router import Router

router = Router("Operations")


class KeyRequest(Options):
    """Names the dataset that the rights are asked about."""

    dataset: DatasetId | None = None
    """A dataset's id, whether or not it exists. By default, any dataset will do."""


class KeyRights(TypedDict):
    """The name of the caller's key, which is null without one, and what the caller may do."""

    name: str | None
    may_read: bool
    may_write: bool


@router.operation("GET /key", Permission.ANY_KEY, KeyRequest, json_response=KeyRights)
async def describe_key(call: Call, options: KeyRequest) -> Response:
    """Whether the caller's key may read and write"""
    caller, dataset = call.caller, options.dataset
    if dataset is None:
        may_write = caller.admin or bool(caller.write)
        may_read = may_write or bool(caller.read)
    else:
        may_read, may_write = caller.may_read(dataset), caller.may_write(dataset)
    return Response.of_json({"name": caller.name, "may_read": may_read, "may_write": may_write})
