"""References to photos; files to upright pixels; sources and tables."""
