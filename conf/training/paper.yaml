loss: squared  # squared, cross_entropy
optimizer: sgd  # sgd, adamw
learning_rate: 0.2
schedule: search_then_converge  # search_then_converge, cooldown
tau: 500.0
epochs: 4000
batch_size: 1
bptt: epochwise  # epochwise, truncated
h: 4
h_prime: 2
kernel: true
weight_decay: 0.0
clip: null
balance: false
noise: 0.0
dropout: 0.0
hint_weight: 0.0
attempts: 1
patience: 500  # rounds without gain, where there is validation data
teacher: false
processes: 1
