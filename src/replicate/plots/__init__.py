"""The book's figures. Each function takes arrays and returns a matplotlib figure."""

__all__: list[str] = []
