"""Growing Neural Gas. It knows nothing of language."""
