"""Fitting: the linearization point, next-symbol predictors and policies."""
