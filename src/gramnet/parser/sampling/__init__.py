"""Drawing states of a Boltzmann machine."""
