"""Running the app as `zscale serve`: uvicorn, its workers and their tuning."""
