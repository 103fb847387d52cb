"""A grammar's units, their energies, and their export."""
