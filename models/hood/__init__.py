"""HOOD: human presence as out-of-distribution detection."""
