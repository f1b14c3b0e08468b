"""The table of routes, in the order of the docs, in which their examples run."""

from zscale.server.routes import datasets, histograms, operations, page, publishing, scaling

ROUTES = (
    *publishing.routes,
    *scaling.routes,
    *histograms.routes,
    *datasets.routes,
    *operations.routes,
    *page.routes,
)
