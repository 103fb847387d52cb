cell: elman  # elman, gru, lstm
activation: logistic  # logistic, tanh
units: 20
init_range: 2.0
