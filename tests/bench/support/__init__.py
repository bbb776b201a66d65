"""What the benchmarks share. Every other module in tests/bench is a benchmark."""
