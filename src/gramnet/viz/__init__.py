"""Pictures of automata and trees, and the look that all figures share."""
