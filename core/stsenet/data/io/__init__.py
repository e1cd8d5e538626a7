"""What files state: recordings in every format, BIDS sidecars, tables and annotation files."""
