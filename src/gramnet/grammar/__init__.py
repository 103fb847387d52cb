"""Context-free grammars: reading them, their binary form, their sentences, and trees."""
