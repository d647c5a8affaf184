# A generated truck fleet. Its figures show how missfit works, and say nothing about real trucks.
source: demo
target: status
positive: fail
cost_fp: 10
cost_fn: 200
trials: 16
