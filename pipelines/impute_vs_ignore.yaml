# The protocol of Zhang, Rahman and D'Este, "Impute vs. Ignore: Missing Values for Prediction" (IJCNN 2013).
# Give the tables with --data; docs/papers.md says where the paper's nine come from.
scenarios: [test-only, train-and-test]
treatments: [mean, nearest, regression, reduced]
classifiers: [c45, 1nn, bayesnet]
scaling: standard # the paper's regression is linear in the readings
mechanism: cells
levels: [0, 10, 20, 30, 40, 50]
repeats: 10
