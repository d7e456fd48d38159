"""Reference agents and their trainers. They need the `baselines` extra."""

from gridcomm.common.extras import needs

with needs("baselines"):
    from gridcomm.baselines.checkpoint import load_team
    from gridcomm.baselines.recipe import load_recipe
    from gridcomm.baselines.run import train

__all__ = ["load_recipe", "load_team", "train"]
