"""PettingZoo, Gymnasium and Stable-Baselines3 views of the engine. No game rule lives here."""
