"""Data frames. Their columns go to the engine as Arrow, and only the changed ones come back.

Each library has a module with `to_table` and `with_columns`.
"""
