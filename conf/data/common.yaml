train: null  # a labelled file, or a folder of them
test: null  # the same; without one, test_share of the training sentences is held out
format: null  # for a file without a header that can be read in two ways: starred, stamina or labels
sentence_column: null
label_column: null
labels: checked  # refuses a label that looks like a slip, an id or a rating; as_written takes all
good_column: null  # with bad_column: the two sentences of a minimal pair
bad_column: null
split: null  # words or characters; null is words, but stops at text that has no spaces
test_share: 0.2
group_column: null  # a column by whose values the test accuracy is broken down
item_column: null  # a column whose equal values keep rows on one side of every split
folds: null  # cross-validation: test on `fold` of the training file, counted from 0
fold: null
validation_share: 0.1
cache: outputs/cache  # where a pretrained model's vectors are kept

# Strings drawn from a language, in place of files.
target: null  # an automaton (.att, .dot, .json) or a grammar (.cfg)
language: null  # Tomita's 1 to 7, brackets or agreement
default_language: brackets  # for strings of symbols, without train, target or language
strings: 10000  # for training and validation together
max_length: 29
test_strings: 2000
test_lengths: null  # [shortest, longest]; by default the 20 lengths from max_length + 2
