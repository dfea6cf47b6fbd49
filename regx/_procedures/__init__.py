"""The built-in procedures. Each is a learner, and the result of running it on all the rows."""
