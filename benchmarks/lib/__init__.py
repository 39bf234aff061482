"""The code that the benchmarks share. The scripts import from here, and never from each other."""
