"""How a request reaches a handler, and its answer the caller."""
