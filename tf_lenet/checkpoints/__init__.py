"""Our checkpoints: finding, verifying, reading and writing them, their record and their folder."""
