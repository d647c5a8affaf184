"""What a finished model is worth: its figures under outage, and signs that they are too good to be true."""
