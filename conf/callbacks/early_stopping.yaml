# Stop when the loss has not fallen for `patience` epochs. It is the validation loss (for a parser,
# 1 - F1), or the training loss where there is no validation set.
early_stopping:
  _target_: lightning.pytorch.callbacks.EarlyStopping
  monitor: loss
  patience: 30
