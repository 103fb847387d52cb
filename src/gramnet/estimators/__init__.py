"""Models that follow scikit-learn: fit, predict, extract, save."""
