"""The paper's kind of machine, which flips one unit at a time.

The model is `machine`, which `network` builds from a grammar. The samplers are `rejection_free`, a
CPU kernel, and `gibbs`, as tensor ops. `schedules` drives them, and `spins` exports the model.
"""
