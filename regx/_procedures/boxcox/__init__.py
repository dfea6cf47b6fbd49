"""The Box-Cox transformation of the response."""
