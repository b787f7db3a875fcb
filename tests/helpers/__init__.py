"""What the tests share with the benchmarks. Nothing here imports from `benchmarks`."""
