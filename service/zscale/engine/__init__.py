"""The operations, shared by the server, the Python API and Spark."""
