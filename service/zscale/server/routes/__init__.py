"""The routes. A new module's router takes one line here.

Job processes import this package too, so it does not import FastAPI, which is slow to load.
"""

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

OPERATIONS = [operation for router in _ROUTERS for operation in router.operations]
