"""Context-free grammars: reading them, their exact charts, drawing strings, and treebanks."""
