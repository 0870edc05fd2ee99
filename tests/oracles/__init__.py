"""Plain NumPy statements of the equations: oracles for the tests and baselines for the benchmarks."""
