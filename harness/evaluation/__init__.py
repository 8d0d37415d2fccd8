"""Scoring: the protocol, matches between policies, intervals and cross-play."""
