"""egb synthesize: finds the algebra of some opcodes, as Ruler does (Nandi et al., OOPSLA 2021)."""
