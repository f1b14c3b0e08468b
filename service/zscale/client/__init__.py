"""The HTTP client.

`operations` say what each call sends and what its answer means, and never touch the network.
`connection` sends their requests, by the rule in `retries`. `Client` joins the two.
"""
