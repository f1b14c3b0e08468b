"""The routes. A new module's router takes one line here."""

from zscale.server.routes import (
    datasets,
    fitting,
    health,
    monitoring,
    partitions,
    scaling,
    web_page,
)

# In the order of the docs, in which their examples run. The last of `datasets` deletes `demo`.
_ROUTERS = (
    fitting.router,
    scaling.router,
    partitions.router,
    monitoring.router,
    datasets.router,
    health.router,
    web_page.router,
)

ROUTES = [route for router in _ROUTERS for route in router.routes]
OPERATIONS = [route.operation for route in ROUTES]
