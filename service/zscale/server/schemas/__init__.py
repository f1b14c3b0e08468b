"""The models of the routes' options and of their JSON answers."""
