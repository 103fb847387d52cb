train: null  # Penn brackets, a file or a folder; without one, a tiny built-in sample
test: null  # without one, the last test_share of the trees are held out
test_share: 0.1
validation_share: 0.05  # the last of the rest, 1,000 trees at most
max_words: 80  # longer sentences are left out of training and validation, but not of the test
conventions: auto  # penn, or historical: ID and CODE nodes, (NP *pro*), (C 0), word-lemma

# A frozen language model's vectors, as input beside the spelling.
model: null  # a name on the Hugging Face hub, or a folder
layer: null  # by default two thirds of the way up: 8 of 12
cache: outputs/cache
