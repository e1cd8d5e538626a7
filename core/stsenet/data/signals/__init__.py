"""A recording's signals: channel names, units, which are EEG, and their quality."""
