"""The compiled kernel: moments, the arithmetic steps and the drift sums.

The C sources in `src` check nothing. The modules here check every shape, type and index before a
call, and are the only code that handles addresses.
"""
