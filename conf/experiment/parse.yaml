# @package _global_
# The Boltzmann parser over a file of sentences.
task: parse

parser:
  grammar: null  # a file in NLTK's CFG or PCFG format; null is Selman and Hirst's grammar (6)
  sentences: null  # a file or folder, one a line; null draws `count` sentences of `length` words from the grammar
  preferences: null  # a file of preferences, which hold for every sentence
  count: 20
  length: 10
  prune: false  # for tempering and annealing
  marginals: false
  readings: 0  # how many of each sentence's likeliest trees to list
  method: blocks  # exact; or tempering or annealing, which flip single units
  sweeps: 250000  # the most that a replica runs for one sentence
  tolerance: 0.004  # the standard error that marginals are sampled down to
