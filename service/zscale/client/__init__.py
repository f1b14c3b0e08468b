"""The HTTP clients.

`operations` say what each call sends and what its answer means, and never touch the network.
`connection` and `async_connection` send their requests, by the rule in `retries`. `Client` and
`AsyncClient` each join the operations to one of the two.
"""
