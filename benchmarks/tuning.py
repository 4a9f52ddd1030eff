"""What the quick fine-tune does: `python -m benchmarks.tuning`."""
