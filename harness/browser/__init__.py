"""Cooking with agents in the browser, and studies of that. The server owns the state and the clock."""
