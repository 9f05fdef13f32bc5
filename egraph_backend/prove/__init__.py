"""Rules as claims, decided by z3."""
