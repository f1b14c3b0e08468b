"""What each of the client's methods sends, and what it makes of the answer.

An operation is a generator, as an auth flow of httpx is: it yields each request, is sent the
response, and returns the method's result. It never touches the network, so a blocking client and
an asynchronous one can run the same operation. Its signature and docstring become the method's.
"""
