"""Files to a typed table, splits, the APS download and the demo fleet."""
