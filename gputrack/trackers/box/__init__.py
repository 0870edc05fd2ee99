"""The algorithm of BoxTracker."""
