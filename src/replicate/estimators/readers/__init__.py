"""Reading a user's pictures, tables and arrays."""
