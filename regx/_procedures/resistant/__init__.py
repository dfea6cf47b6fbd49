"""A fit that resists bad rows: the MM estimator."""
