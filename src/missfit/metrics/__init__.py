"""Scores, signal detection, thresholds and intervals."""
