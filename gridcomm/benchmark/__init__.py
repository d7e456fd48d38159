"""The suite, submissions, results and the leaderboard."""
