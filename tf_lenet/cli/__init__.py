"""The command line: absl flags in, one call, text out."""
