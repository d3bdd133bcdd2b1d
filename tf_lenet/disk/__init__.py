"""Files as such: writing them safely, fetching them, and telling a bad download."""
