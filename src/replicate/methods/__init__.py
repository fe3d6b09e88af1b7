"""Each paper's whole algorithm on a page, and then its rivals."""
