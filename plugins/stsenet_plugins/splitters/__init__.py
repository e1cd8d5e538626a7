"""Ways to divide the windows into folds."""

COMPONENTS = [
    ("cross-subject", "splitters.subjects:CrossSubject", "Holds out whole subjects"),
    ("within-subject", "splitters.subjects:WithinSubject", "Holds out a block of one subject's time"),
    ("chronological", "splitters.chronological:Chronological", "Trains only on one subject's past"),
    ("cross-session", "splitters.columns:CrossSession", "Holds out one session of one subject"),
    ("predefined", "splitters.columns:Predefined", "Follows the table's column `split` or `fold`"),
]
