"""A calibration's file: its format, the migration of earlier ones, reading and writing."""
