"""Filtering whole data sets, and assessing a model."""
