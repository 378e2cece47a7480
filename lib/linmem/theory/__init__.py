"""What can be worked out about a model without training anything."""
