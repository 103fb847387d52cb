"""Learning to judge sentences (Roa and Nino 2003)."""
