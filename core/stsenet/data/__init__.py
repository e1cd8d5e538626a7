"""From files to windows: readers, tables, labels, resampling, scaling and simulation."""
