"""Objects over time: their marks, the session that steps them, and the run over a video."""
