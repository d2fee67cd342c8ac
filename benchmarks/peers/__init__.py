"""Other feature engineering tools, measured by the protocol of `benchmarks.holdout`."""
