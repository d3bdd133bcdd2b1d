"""What both engines stand on: their interface, the plan of a run's steps, and towers."""
