"""Routes for health probes and Prometheus."""

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from zscale.server.access import Permission
from zscale.server.schemas.responses import Health
from zscale.server.transport.call import Call
from zscale.server.transport.response import Response
from zscale.server.transport.router import Router

router = Router("Operations")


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
