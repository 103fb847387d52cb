# Stop when the validation loss stops falling. Lightning's patience counts rounds, as ours does.
early_stopping:
  _target_: lightning.pytorch.callbacks.EarlyStopping
  monitor: val/loss
  patience: 5
