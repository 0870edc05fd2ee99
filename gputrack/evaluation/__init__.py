"""Clips with known truth, and scoring trackers on them."""
