cell: elman  # elman, gru, lstm
activation: tanh
units: 128  # in each direction
layers: 3
embedding: 128
span_units: 192  # between a span's two boundaries and its thresholds
symbols: 24  # of the grammar; the rarer labels share one
couplings: false  # learn couplings between conjuncts and between repeated phrases
