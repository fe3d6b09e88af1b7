"""Handouts and a gradebook. otter-grader makes the handouts, and runs and scores the checks."""
