"""The table of routes, in the order of the docs, in which their examples run."""

from zscale.server.routes import datasets, operations, publishing, scaling

ROUTES = (
    *publishing.routes,
    *scaling.routes,
    *datasets.routes,
    *operations.routes,
)
