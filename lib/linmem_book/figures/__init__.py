"""Drawing code that is too long for a chapter. It computes no result."""
