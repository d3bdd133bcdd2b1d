"""The v1 engine's speed tricks for a CPU. They compute what ../graph.py does, but for rounding."""
