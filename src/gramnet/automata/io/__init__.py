"""The automata's file formats."""
