"""The machine IR: programs of instructions on temporaries or registers, and their analyses."""
