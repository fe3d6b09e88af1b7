"""From settings to a record: the cache, the workers, provenance and staleness."""
