"""Routes for health probes, Prometheus, and the rights of the caller's key."""

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from typing_extensions import TypedDict  # pydantic cannot read the standard one before 3.12

from zscale.options import Options
from zscale.server.access import Permission
from zscale.server.call import Call
from zscale.server.pipeline import Router
from zscale.server.response import Response
from zscale.server.schemas import DatasetId, Health

router = Router("Operations")


class KeyRequest(Options):
    """Names the dataset that the rights are asked about."""

    dataset: DatasetId | None = None
    """A dataset's id, whether or not it exists. By default, any dataset will do."""


class KeyRights(TypedDict):
    """The name of the caller's key, which is null without one, and what the caller may do."""

    name: str | None
    may_read: bool
    may_fit: bool
    may_write: bool


@router.operation("GET /key", Permission.ANY_KEY, KeyRequest, json_response=KeyRights)
async def describe_key(call: Call, options: KeyRequest) -> Response:
    """Whether the caller's key may read, add versions and write"""
    caller, dataset = call.caller, options.dataset
    if dataset is None:
        may_write = caller.admin or bool(caller.write)
        may_fit = may_write or bool(caller.fit)
        may_read = may_fit or bool(caller.read)
    else:
        may_write, may_fit = caller.may_write(dataset), caller.may_fit(dataset)
        may_read = caller.may_read(dataset)
    rights = {"may_read": may_read, "may_fit": may_fit, "may_write": may_write}
    return Response.of_json({"name": caller.name, **rights})


@router.operation("GET /healthz", Permission.PUBLIC, json_response=Health)
async def health(call: Call, _: None) -> Response:
    """Whether the process answers"""
    return Response.of_json({"status": "ok"})


@router.operation("GET /readyz", Permission.PUBLIC, json_response=Health)
async def readiness(call: Call, _: None) -> Response:
    """Whether the database answers too"""
    await call.resources.open_for_request()
    await call.run_io(call.registry.ping)
    return Response.of_json({"status": "ok"})


@router.operation("GET /metrics", Permission.ANY_KEY, media_types=("text/plain",))
async def metrics(call: Call, _: None) -> Response:
    """Prometheus metrics of all the workers"""
    return Response(await call.run_io(call.resources.metrics.render), CONTENT_TYPE_PLAIN_0_0_4)
