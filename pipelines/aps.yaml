# APS Failure at Scania Trucks (Scania CV AB; T. Lindgren and J. Biteus, 2016; DOI 10.24432/C51S51),
# with the costs of the challenge that it was published for. The archive is downloaded once.
source: aps
target: class
cost_fp: 10
cost_fn: 500
