"""Stored residuals, and the search over them."""
