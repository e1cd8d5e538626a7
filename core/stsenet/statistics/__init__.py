"""Tests, intervals and corrections over held-out units. They return numbers only."""
