"""Plumbing that every layer shares: checks, random streams, files, optional extras."""
