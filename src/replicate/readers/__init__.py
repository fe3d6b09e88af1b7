"""Reading a user's pictures, tables and arrays."""

__all__: list[str] = []
