"""Executing the chapters with papermill, and rendering them with Jupyter Book."""
