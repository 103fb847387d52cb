"""Experiments on the parser of a written grammar (Selman and Hirst 1985)."""
