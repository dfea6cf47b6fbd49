"""Choosing terms: by steps, or from every subset."""
