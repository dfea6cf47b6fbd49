"""What every model shares: a learner turns training sets into predictors, and a driver repeats it.

Start with `protocols.py` and `fitted.py`. Shapes use B for the training sets in a batch, n for the
rows, p for the columns besides the intercept, and K for the models on a path.
"""
