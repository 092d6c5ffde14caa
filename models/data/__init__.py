"""From files, tables and arrays to evenly sampled records."""
