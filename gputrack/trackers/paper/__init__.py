"""DGACM as published."""
