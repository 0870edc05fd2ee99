"""Trackers: each is a short algorithm over the models."""
