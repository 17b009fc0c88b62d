"""One architecture a package; each `graph.py` holds topology only."""
