"""The run beside float64 that says how far eager's own results can be trusted."""
