"""Figures, pages and the words that go with them."""
