"""Resampling schemes, and the batched engine that refits on their counts."""
