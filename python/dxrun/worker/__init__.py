"""What runs beside a rank, in the user's Python. Arrays travel as bytes, and settings as TOML."""
