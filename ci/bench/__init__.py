"""The benchmarks. Each figure is a ratio to what people use today, measured side by side in one run."""
