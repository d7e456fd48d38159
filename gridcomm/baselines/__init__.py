"""Reference agents and their trainers. They need the `baselines` extra."""
