"""Cross-validation, the grid, the Optuna search and MissfitClassifier."""
