"""Attributing a policy's moves to its inputs, by Integrated Gradients."""
