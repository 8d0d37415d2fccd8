"""The leaderboard: submitting entries, verifying them, and publishing the tables."""
