"""The tuner process, which picks parameter values with Optuna."""
