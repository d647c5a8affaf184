"""Classifiers, each beside its search space, and the final decision model."""
