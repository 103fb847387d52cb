"""One module a part of the product; `scripts/benchmark.py` runs them."""
