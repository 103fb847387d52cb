"""Grammars compiled to Boltzmann machines that parse by sampling."""
