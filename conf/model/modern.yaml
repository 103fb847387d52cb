cell: elman  # elman, gru, lstm
activation: tanh  # logistic, tanh
units: 64
embedding: 32
init_range: null
