# Third-party packages only, the same as in pyproject.toml: launch.py supplies missfit itself.
name: missfit
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - annotated-types>=0.7
      - cachetools>=6
      - chardet>=7.8
      - filelock>=3.16
      - imbalanced-learn>=0.14.2
      - jinja2>=3.1
      - joblib>=1.4
      - liac-arff>=2.5
      - matplotlib>=3.10
      - mlflow>=3.19,<4
      - numba>=0.63
      - numpy>=2.2
      - optuna>=5.1,<6
      - pandas>=3.0
      - psutil>=6
      - pyarrow>=22
      - pydantic>=2.10
      - python-calamine>=0.12
      - pyyaml>=6
      - scikit-learn>=1.9,<1.10
      - scipy>=1.15
      - sqlalchemy>=2
      - threadpoolctl>=3.5
      - tqdm>=4.66
      - xgboost>=3.2,<4
