"""The benchmarks behind the figures in the manual. `./inv bench` runs the main ones."""
