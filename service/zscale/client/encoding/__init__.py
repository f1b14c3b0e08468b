"""How a call's data and options are written into a request, and read from its answer."""
