"""Makes the two networks that ship. Run `python -m pretraining.finder`, then `.pretrained`."""
