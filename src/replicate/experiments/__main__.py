"""``python -m replicate.experiments CHAPTER``: a chapter's record, without Jupyter."""

from replicate.cli import experiment_main

raise SystemExit(experiment_main())
