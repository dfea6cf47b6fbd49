"""Opening what a user has stored."""
