"""Data frames. Only the columns that a call uses are read, and only the changed ones come back.

Each library has a module whose `open_frame` returns a `FrameSource`.
"""
