"""One thin module an entry point."""
