"""HOOD: human presence as out-of-distribution detection (Kahya, Yavuz and Steinbach)."""
