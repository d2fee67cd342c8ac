"""Speed and memory, mostly as ratios within one run: `python -m benchmarks.speed FOLDER`."""
