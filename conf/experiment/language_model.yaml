# @package _global_
defaults:
  - /model: modern
  - _self_

task: language_model
data:
  encoding: symbols  # symbols; or tags, for English function words and fine tags
  split: null  # words or characters; null is words, but stops at text that has no spaces
  min_count: 2  # a rarer symbol is read as <unk>
  train: null  # unlabelled sentences; by default, a small generated language
  test: null  # sentences or minimal pairs; without them, test_share of the training file is held out
  format: null  # for a file without a header: lines, counts, starred, stamina or labels
  count_column: null  # how often each sentence comes; by default count or frequency; or none
  sentence_column: null
  label_column: null
  good_column: null
  bad_column: null
  group_column: null  # a column by whose values the test pairs' accuracy is broken down
  test_share: 0.1
  validation_share: 0.1
model:
  units: 128
  embedding: null  # 32; but over 256 symbols, the output layer's weights are the vectors
training:
  optimizer: adamw
  learning_rate: 0.005
  weight_decay: 0.1
  clip: 1.0
  schedule: cooldown
  epochs: null  # enough for `updates`, from 8 to 300; down to 5 on a large corpus
  updates: 4000
  batch_size: 64
  dropout: null  # from 0 to 0.4, as the alphabet is large for the corpus
  patience: 15
  processes: 1
extract:
  enabled: true
  grammar: false  # also read a context-free grammar off the network, into grammar.cfg
  max_states: null  # the largest automaton wanted
  seconds: null  # a time budget
  max_length: null  # the longest prefix that the network is asked about
  initial_units: 100  # of the gas
  max_units: null  # the most states that refining reaches; by default up to 800
