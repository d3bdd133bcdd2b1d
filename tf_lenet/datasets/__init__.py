"""Data sets: one `Dataset`, one splitter, a catalogue of known names, and a reader per format."""
