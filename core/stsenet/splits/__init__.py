"""Splitters turn a metadata table into folds of window indices."""
