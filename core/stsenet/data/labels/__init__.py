"""Whose recordings they are and what happens in them: the recordings table, events and seizures."""
