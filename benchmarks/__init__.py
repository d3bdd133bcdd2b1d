"""tf-lenet beside its peers. See docs/speed.md."""
