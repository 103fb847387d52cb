"""Training a network: its settings, the LightningModule, the loop and its checkpoints."""
