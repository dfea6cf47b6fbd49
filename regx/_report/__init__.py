"""`report`: every check that applies to a model, judged and laid out."""
