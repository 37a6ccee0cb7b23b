"""How far a solution's estimates would vary over samples."""
