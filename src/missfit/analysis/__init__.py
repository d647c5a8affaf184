"""What is learnt from a finished model or a table: outages, drift, leaks, promotion and the two papers."""
