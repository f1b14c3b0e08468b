"""The routes. A new module's router takes one line here."""

from zscale.server.routes import (
    datasets,
    fitting,
    health,
    histograms,
    key,
    monitoring,
    partitions,
    scaling,
    web_page,
)
from zscale.server.transport.router import PipelineRoute

# In the order of the docs, in which their examples run.
_ROUTERS = (
    fitting.router,
    scaling.router,
    histograms.router,
    partitions.router,
    monitoring.router,
    datasets.router,
    key.router,
    health.router,
    web_page.router,
)

ROUTES = [each for router in _ROUTERS for each in router.routes if isinstance(each, PipelineRoute)]
OPERATIONS = [route.operation for route in ROUTES]
