# A generated daily log of 80 pumps. Its figures show how missfit works, and say nothing about real pumps.
source: demo_log
group: pump
time: date
target: failure
horizon: 14d
cost_fp: 50
cost_fn: 2000
trials: 12
