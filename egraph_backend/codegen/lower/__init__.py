"""From the skeleton and the chosen nodes to blocks of instructions on temporaries."""
