"""The HTTP clients.

`operations` define each call's requests and result, without network I/O. `connection` sends the
requests, and `Client` and `AsyncClient` expose the operations as methods.
"""
