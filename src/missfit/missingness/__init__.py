"""What a table's gaps look like, and how to make more of them."""
