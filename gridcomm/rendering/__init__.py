"""Pictures of a running environment. pygame is imported on first use."""
