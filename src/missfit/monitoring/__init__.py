"""A model in use: drift in new rows, and the reasons for its decisions."""
