enabled: true
dfa: true  # false: the paper's automaton alone
grammar: false  # also read a context-free grammar off the network, into grammar.cfg
max_states: null  # the largest automaton wanted
seconds: null  # a time budget
max_length: null  # the longest string that the network is asked about
initial_units: 100
max_units: null  # by default up to 2,000, and 100 for the paper's automaton
target_error: 0.0  # the gas stops growing at this quantisation error
rounds: 3  # of the search, after the first; more change nothing
nfa_data: train  # train, or all: the paper's automaton then sees the test set
