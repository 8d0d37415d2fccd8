"""Training: the learner interface, resumable runs, sweeps and cloning."""
