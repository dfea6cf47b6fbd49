"""`learn`: a procedure from someone's own learner, or from a scikit-learn estimator."""
