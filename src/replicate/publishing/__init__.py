"""Executing the chapters with papermill, and building the site with Jupyter Book."""
