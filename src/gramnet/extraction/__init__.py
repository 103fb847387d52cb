"""From a model to an automaton."""
