"""Jobs: the work of a request as a plain function, and the processes that run the bulk ones."""
