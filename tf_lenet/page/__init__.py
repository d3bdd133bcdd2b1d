"""`explore`: the server of the page in static/."""
