"""One module for each chapter. ``book/extending.md`` says what such a module provides."""
