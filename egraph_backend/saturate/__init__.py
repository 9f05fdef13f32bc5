"""A shader's values as an e-graph, saturated by the rules."""
