"""Finite automata: extraction from networks, and file formats."""
