"""The protocols and tables of the two papers."""
