"""What people find in place of a file that they meant to download."""


def describe_wrong_download(start: bytes) -> str | None:
    """Says what a file is instead, going by its first bytes, if it is one of the usual ones."""
    if not start:
        return "empty"
    if start.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not the file itself (`git lfs pull` fetches that)"
    if start.lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        return "an HTML page, not the file itself"
    return None
