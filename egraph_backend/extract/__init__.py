"""From a saturated e-graph to the cheapest machine instructions."""
