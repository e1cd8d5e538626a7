"""From recordings to windows: the grid, resampling, preprocessing and the store."""
