"""Refuse studies whose result would be wrong: disagreeing recordings, copies and confounds."""
