"""Simulations whose truth is known. The tests run them briefly, and the benchmarks at length."""
