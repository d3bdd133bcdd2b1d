"""Pictures, each made as the bytes of a PNG. They need no display, and leave pyplot alone."""
