"""Pictures of automata and trees."""
