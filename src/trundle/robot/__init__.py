"""The chassis: its footprint, how it moves, brakes and answers, and what it is told."""
