"""Faster ways to run the memories over whole sequences. Tests hold each equal to its `step`."""
