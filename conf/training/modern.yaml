defaults: [paper, _self_]

loss: cross_entropy
optimizer: adamw
learning_rate: 0.005
schedule: cooldown
epochs: null  # enough for `updates`, from 8 to 300
updates: 4000
batch_size: 64
weight_decay: 0.01
clip: 1.0
balance: true
noise: 0.3
hint_weight: 1.0
attempts: 3
patience: 15
