"""One module for each chapter. ``docs/contributing.md`` says what such a module provides."""
