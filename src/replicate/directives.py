"""The name by which a book's ``_config.yml`` loads the Sphinx extension."""

from replicate.publishing.directives import setup as setup
