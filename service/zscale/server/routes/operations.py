"""Routes for probes and scrapers."""

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from zscale.server.access import Need
from zscale.server.call import Call
from zscale.server.responses import Response
from zscale.server.route import Routes
from zscale.server.schemas import Health

routes = Routes("Operations")


@routes.add("GET /healthz", Need.NOTHING, answers=Health)
async def health(call: Call, _: None) -> Response:
    """Whether the process answers"""
    return Response.of_json({"status": "ok"})


@routes.add("GET /readyz", Need.NOTHING, answers=Health)
async def readiness(call: Call, _: None) -> Response:
    """Whether the database answers too"""
    await call.wait_for(call.registry.ping)
    return Response.of_json({"status": "ok"})


@routes.add("GET /metrics", Need.KEY, other_answers=("text/plain",))
async def metrics(call: Call, _: None) -> Response:
    """Prometheus metrics of all the workers"""
    return Response(await call.wait_for(call.parts.metrics.render), CONTENT_TYPE_PLAIN_0_0_4)
