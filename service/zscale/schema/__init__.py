"""A table's schema: inferring it, aligning later data with it, and reading checked samples."""
