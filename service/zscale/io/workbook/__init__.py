"""Excel workbooks: `size` checks what one would take in memory, and `read` reads a sheet."""
