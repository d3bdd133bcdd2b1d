"""`train` and `sweep`: checking a run, stepping it, reporting on it and saving it."""
