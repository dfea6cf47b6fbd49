"""The fitted model, its predictions, and what all results share."""
