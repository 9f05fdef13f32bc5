"""From a shader to an e-graph of its values, and a skeleton of everything else."""
