optimizer: adamw
learning_rate: 0.003
weight_decay: 0.2
clip: 1.0
schedule: cooldown
epochs: null  # enough for `updates`, from 4 to 300
updates: 7000
batch_size: 12  # sentences, on average
patience: 10
processes: 1
dropout: 0.25
word_dropout: 0.1  # a word or affix passes for an unknown one; rare ones more often
tag_weight: 1.0  # of the tagging loss, beside the trees'
grafts: 1.0  # phrases of a tree, on average, that are swapped for like ones of other trees
