"""A file or a frame becomes rows and a target. Nothing here prints."""
