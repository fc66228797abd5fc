"""Members and the criteria that combine them."""
